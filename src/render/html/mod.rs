//! Self-contained pages with inline SVG.

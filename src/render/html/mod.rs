//! Reports as one self-contained page each, with inline SVG, no script and no outside request.

mod advice;
mod analyze;
mod figure;
mod fleet;
mod grid;
mod markup;
mod page;
mod replay;
mod sizes;
mod sweep;

pub(crate) use analyze::analysis;
pub(crate) use fleet::fleet;
pub(crate) use replay::replay;
pub(crate) use sweep::sweep;

//! Properties of the engine, and Linux's behaviour in short cases.

//! How results are shown. A command builds one [`Document`], and a back end writes it as text, Markdown or a page.
//!
//! Nothing here computes a result. Text is escaped by the back end that writes it, so a name from a certificate or a
//! capture may go into any cell or sentence as it is.

pub(crate) mod csv;
mod document;
pub(crate) mod figure;
mod html;
pub(crate) mod ladder;
mod markdown;
mod markup;
mod table;
mod terminal;
mod text;

pub(crate) use document::{Block, Document, Medium, SCREEN_LINES, Stat};
pub(crate) use html::{ROW_LIMIT, left_out};
pub(crate) use markup::Markup;
pub(crate) use table::{Table, cells};
pub(crate) use terminal::painted;
pub(crate) use text::{Text, Tone, or_never};

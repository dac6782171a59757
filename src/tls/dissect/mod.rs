//! Reading what a stack sent: messages for any transport, and records for TCP.

mod cipher;
mod facts;
mod hello;
mod keylog;
mod message;
mod reader;

pub(crate) use cipher::{Aead, Cipher, Suite};
pub(crate) use facts::*;
pub(crate) use keylog::{KeyLog, SecretKind};
pub(crate) use message::{MAX_MESSAGE, MESSAGE_HEADER, message_length};

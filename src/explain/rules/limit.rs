//! A message past a stack's limit.

use crate::{
    base::units::Bytes,
    explain::{Code, Finding, Severity},
    model::{handshake::MessageKind, network::Side},
    tls::Limit,
};

/// `length` is uncompressed, with the header.
pub(crate) fn past_limit(limit: &Limit, from: Side, kind: MessageKind, length: Bytes) -> Option<Finding> {
    let check = limit.check(kind, length);
    (check.counted > check.limit).then(|| {
        let doubt = if limit.confirmed { "" } else { " (unconfirmed)" };
        let setting =
            limit.setting.map_or_else(|| "No setting raises it.".into(), |it| format!("The setting is {it}."));
        let message = format!(
            "{} takes {}{doubt}, and the {from}'s {kind} is {} over that. The {} reports \"{}\". {setting}",
            limit.stack,
            check.limit,
            check.counted - check.limit,
            from.peer(),
            check.error,
        );
        Code::StackLimit.found(Severity::Error, message)
    })
}

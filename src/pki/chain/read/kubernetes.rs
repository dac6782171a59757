//! The chain of a Kubernetes TLS Secret, in YAML or JSON. Its `ca.crt` is not sent, so it is not read.

use yaml_rust2::Yaml;

use super::{decode_text, yaml};
use crate::base::error::{Error, Result};

pub(super) const KEY: &str = "tls.crt";
/// One Secret names the key up to three times: in its data, an annotation and its managed fields.
const MENTION_LIMIT: usize = 32;

/// The name and the `tls.crt` of each Secret in a List or in several documents. `None` unless there are several.
pub(crate) fn secrets(content: &[u8]) -> Result<Option<Vec<(String, String)>>> {
    let text = decode_text(content);
    let documents = if text.contains(KEY) { yaml::documents(&text)? } else { Vec::new() };
    let objects = documents.iter().flat_map(|it| it["items"].as_vec().map_or(std::slice::from_ref(it), Vec::as_slice));
    let secret = |(number, object): (usize, &Yaml)| {
        let node = |part, key| yaml::value(yaml::value(object, part)?, key);
        let field = |part, key| node(part, key)?.as_str();
        // A template whose value is unset leaves a Secret without a chain, which is a fault of its own.
        let is_due = ["stringData", "data"].into_iter().any(|part| node(part, KEY).is_some())
            || yaml::value(object, "type").and_then(Yaml::as_str) == Some("kubernetes.io/tls");
        let value = field("stringData", KEY).or(field("data", KEY)).or(is_due.then_some(""))?;
        let name: Vec<&str> = ["namespace", "name"].into_iter().filter_map(|key| field("metadata", key)).collect();
        Some((if name.is_empty() { format!("item {}", number + 1) } else { name.join("/") }, value.into()))
    };
    Ok(Some(objects.enumerate().filter_map(secret).collect::<Vec<_>>()).filter(|secrets| secrets.len() > 1))
}

/// The value of `tls.crt`, if `text` has that key. `kubectl apply` repeats it in an annotation.
pub(super) fn certificate_value(text: &str) -> Result<Option<&str>> {
    let digits = |value: &str| value.bytes().filter(u8::is_ascii_alphanumeric).collect::<Vec<u8>>();
    let mentions: Vec<usize> = memchr::memmem::find_iter(text.as_bytes(), KEY).take(MENTION_LIMIT + 1).collect();
    if mentions.len() > MENTION_LIMIT {
        return Err(Error::limit(format!("it names {KEY} more than {MENTION_LIMIT} times: give one Secret")));
    }
    let mut values = mentions.into_iter().filter_map(|at| value_at(text, at));
    let Some(first) = values.next() else { return Ok(None) };
    if values.any(|other| digits(other) != digits(first)) {
        let advice = "give one Secret, without an old last-applied-configuration annotation";
        return Err(Error::input(format!("it holds {KEY} several times, with different chains: {advice}")));
    }
    Ok(Some(first))
}

fn value_at(text: &str, key_start: usize) -> Option<&str> {
    /// Managed fields and templates name the key too, with nothing as long as a certificate behind it.
    const SHORTEST: usize = 128;
    const QUOTES: [char; 2] = ['"', '\''];
    let before = text[..key_start].trim_end_matches(QUOTES);
    let line_start = before.trim_end_matches(' ');
    if !line_start.is_empty() && !line_start.ends_with(['\n', '\r', '{', ',', '\t']) {
        return None;
    }
    let rest = text[key_start + KEY.len()..].trim_start_matches(QUOTES).trim_start_matches(' ').strip_prefix(':')?;
    let value = match rest.trim_start().strip_prefix(QUOTES) {
        Some(quoted) => quoted.split(QUOTES).next()?,
        None => unquoted_scalar(rest, before.len() - line_start.len()),
    };
    (value.len() >= SHORTEST).then_some(value)
}

/// A YAML scalar goes on over the lines that are indented further than its key.
fn unquoted_scalar(rest: &str, key_indent: usize) -> &str {
    let goes_on = |line: &str| line.trim().is_empty() || line.len() - line.trim_start().len() > key_indent;
    let lines = rest.split_inclusive(['\n', '\r']).enumerate().take_while(|&(index, line)| index == 0 || goes_on(line));
    let scalar = &rest[..lines.map(|(_, line)| line.len()).sum()];
    // In flow style, a comma or a brace ends it.
    scalar.split([',', '}']).next().filter(|_| !scalar.contains("BEGIN")).unwrap_or(scalar)
}

//! Text as editors save it, and as JSON, shells, URLs and HTML escape it.

use std::borrow::Cow;

/// Text by its byte order mark, else as UTF-8. Dropping NULs also leaves the ASCII of unmarked UTF-16.
pub(crate) fn decode_text(content: &[u8]) -> Cow<'_, str> {
    let (text, ..) = encoding_rs::UTF_8.decode(content);
    if text.contains('\0') { text.replace('\0', "").into() } else { text }
}

/// Undoes every escape that can stand for a character of PEM. None begins with a character of base64,
/// so it does no harm to text that was never escaped.
pub(super) fn unescape(text: &str) -> Cow<'_, str> {
    let next = |text: &str| text.bytes().position(|byte| matches!(byte, b'\\' | b'%' | b'&' | b'<' | b'`'));
    let (mut plain, mut rest) = (String::new(), text);
    while let Some(at) = next(rest) {
        plain.push_str(&rest[..at]);
        rest = &rest[at..];
        let (character, length) = escape(rest).unwrap_or((char::from(rest.as_bytes()[0]), 1));
        plain.push(character);
        rest = &rest[length..];
    }
    if plain.is_empty() { text.into() } else { (plain + rest).into() }
}

/// The character that `text` begins with an escape for, and the escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let code = |digits: Option<&str>, radix| char::from_u32(u32::from_str_radix(digits?, radix).ok()?);
    let up_to = |end: char| text.char_indices().take(10).find(|&(_, c)| c == end).map(|(at, _)| &text[1..at]);
    match text.as_bytes() {
        [b'\\', ..] => {
            // JSON inside JSON doubles the backslashes.
            let rest = text.trim_start_matches('\\');
            let slashes = text.len() - rest.len();
            Some(match rest.as_bytes().first() {
                Some(b'n' | b'r') => ('\n', slashes + 1),
                Some(b't') => (' ', slashes + 1),
                Some(&kept @ (b'/' | b'"' | b'=')) => (kept.into(), slashes + 1),
                Some(b'u') => code(rest.get(1..5), 16).map_or(('\\', slashes), |character| (character, slashes + 5)),
                _ => ('\\', slashes),
            })
        }
        [b'`', b'n' | b'r', ..] => Some(('\n', 2)),
        [b'%', ..] => Some((code(text.get(1..3), 16)?, 3)),
        [b'<', ..] => up_to('>').filter(|tag| tag.starts_with("br")).map(|tag| ('\n', tag.len() + 2)),
        _ => {
            let entity = up_to(';')?;
            let character = match entity.as_bytes() {
                b"nbsp" => ' ',
                b"quot" => '"',
                [b'#', b'x' | b'X', ..] => code(entity.get(2..), 16)?,
                [b'#', ..] => code(entity.get(1..), 10)?,
                _ => return None,
            };
            Some((character, entity.len() + 2))
        }
    }
}

//! The line of a program's output that says why it failed.

const SIGNS: [&str; 11] = [
    "error",
    "fail",
    "exception",
    "unable",
    "cannot",
    "could not",
    "unsupported",
    "exceed",
    "invalid",
    "emerg",
    "fatal",
];
/// What a program says when certflight hangs up.
const NOISE: [&str; 2] = ["broken pipe", "connection reset"];
const MAX_CHARACTERS: usize = 160;

/// Leaves out what the program also prints when all is well (`usual`), and what differs between runs or machines.
pub(super) fn error_in(output: &str, usual: &str) -> Option<String> {
    let usual = Vec::from_iter(usual.lines().map(lasting));
    let has_any = |line: &str, words: &[&str]| words.iter().any(|word| line.to_lowercase().contains(word));
    let is_error = |line: &String| has_any(line, &SIGNS) && !has_any(line, &NOISE) && !usual.contains(line);
    output.lines().map(lasting).find(is_error).map(|line| shortened(&line))
}

/// Wrapped errors have their cause at the end, and others at the start.
fn shortened(line: &str) -> String {
    let parts = Vec::from_iter(line.split(": "));
    let without = |count: usize| [&parts[..1], &["..."][..count.min(1)], &parts[1 + count..]].concat().join(": ");
    let fitting = (0..parts.len().saturating_sub(1)).map(without).find(|it| it.chars().count() <= MAX_CHARACTERS);
    fitting.unwrap_or_else(|| line.chars().take(MAX_CHARACTERS).collect())
}

/// Without paths, times, addresses, ids and terminal codes.
fn lasting(line: &str) -> String {
    let plain = anstream::adapter::strip_str(line).to_string();
    // Loggers put the time, the level and the process in brackets before the message.
    let mut plain = plain.trim_start();
    while let Some((_, rest)) =
        plain.strip_prefix('[').and_then(|rest| rest.split_once("] ")).filter(|(tag, _)| tag.contains([' ', ':']))
    {
        plain = rest;
    }
    let varies = |word: &&str| {
        let is_mostly_number = 2 * word.chars().filter(char::is_ascii_digit).count()
            >= word.chars().filter(char::is_ascii_alphanumeric).count();
        let is_id = word.len() >= 8 && word.chars().all(|c| c.is_ascii_hexdigit());
        word.contains(['/', '\\'])
            || word.ends_with(".c")
            || is_mostly_number && !word.eq_ignore_ascii_case("x509")
            || is_id
    };
    let parts =
        plain.split(':').map(|part| Vec::from_iter(part.split_whitespace().filter(|word| !varies(word))).join(" "));
    Vec::from_iter(parts.filter(|part| !part.is_empty())).join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_the_first_new_line_that_looks_like_one_without_what_varies() {
        let output = "\x1b[31m12:01:07\x1b[0m error log opened\n80AB7F00:error:0A000086:SSL routines:verify failed:ssl/statem.c:1889:\n";
        assert_eq!(error_in(output, "09:00:00 error log opened").unwrap(), "error: SSL routines: verify failed");
        assert_eq!(error_in("[Thu Dec 31] [ssl:emerg] Failed to load", "").unwrap(), "Failed to load");
        assert_eq!(error_in("ready\nwrite failed: Broken pipe", ""), None);
    }
}

//! The small languages inside scalars: numbers, sizes, durations and command lines.

use std::mem;

pub(super) fn boolean(text: &str) -> Option<bool> {
    match &*text.to_ascii_lowercase() {
        "true" | "yes" | "y" | "on" => Some(true),
        "false" | "no" | "n" | "off" => Some(false),
        _ => None,
    }
}

/// An integer as Compose's YAML reads it: `010` is octal, and `_` may group digits.
pub(super) fn yaml_integer(text: &str) -> Option<i64> {
    let (sign, unsigned) =
        text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(text)), |rest| (-1, rest));
    if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let unsigned = unsigned.replace('_', "").to_ascii_lowercase();
    let prefixed = |(prefix, radix)| Some((unsigned.strip_prefix(prefix).filter(|rest| !rest.is_empty())?, radix));
    let (digits, radix) =
        [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)].into_iter().find_map(prefixed).unwrap_or((&unsigned, 10));
    digits
        .chars()
        .all(|digit| digit.is_digit(radix))
        .then(|| i64::from_str_radix(digits, radix).ok())?
        .map(|n| sign * n)
}

/// How Compose prints a bare YAML boolean or number. `None` for anything else.
pub(super) fn respell(text: &str) -> Option<String> {
    if matches!(text, "True" | "TRUE" | "False" | "FALSE") {
        return Some(text.to_ascii_lowercase());
    }
    if let Some(integer) = yaml_integer(text) {
        return Some(integer.to_string());
    }
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let digits = text.replace('_', "");
    if let Ok(large) = digits.parse::<u64>()
        && i64::try_from(large).is_err()
    {
        return Some(large.to_string());
    }
    let number = digits.parse::<f64>().ok().filter(|number| number.is_finite())?;
    let scientific = format!("{number:e}");
    let (mantissa, exponent) = scientific.split_once('e')?;
    Some(match exponent.parse::<i32>().ok()? {
        -4..6 => number.to_string(),
        exponent => format!("{mantissa}e{exponent:+03}"),
    })
}

/// A leading decimal number, and the text after it.
fn split_number(text: &str) -> Option<(f64, &str)> {
    let (number, rest) = text.split_at(text.find(|letter| !is_numeric(letter)).unwrap_or(text.len()));
    Some((number.parse().ok()?, rest))
}

fn is_numeric(letter: char) -> bool {
    letter.is_ascii_digit() || letter == '.'
}

fn whole(number: f64) -> Option<i64> {
    (number < i64::MAX as f64).then_some(number as i64)
}

/// Bytes. Every unit is a power of 1024, and `-1` is no limit.
pub(super) fn size(text: &str) -> Option<i64> {
    if text == "-1" {
        return Some(-1);
    }
    let (number, unit) = split_number(text)?;
    let power = match unit.strip_prefix(' ').unwrap_or(unit).to_ascii_lowercase().as_bytes() {
        [] | [b'b'] => 0,
        [prefix] | [prefix, b'b'] | [prefix, b'i', b'b'] => 1 + b"kmgtp".iter().position(|known| known == prefix)?,
        _ => return None,
    };
    whole(number * (1u64 << (10 * power)) as f64)
}

pub(super) fn nanoseconds(text: &str) -> Option<i64> {
    if text == "0" {
        return Some(0);
    }
    let (mut total, mut rest) = (0i64, text);
    loop {
        let (number, after) = split_number(rest)?;
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let scale = match unit {
            "ns" => 1.0,
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3600e9,
            "d" => 24.0 * 3600e9,
            "w" => 7.0 * 24.0 * 3600e9,
            _ => return None,
        };
        total = total.checked_add(whole((number * scale).round())?)?;
        if after.is_empty() {
            return Some(total);
        }
        rest = after;
    }
}

pub(super) fn is_windows_path(text: &str) -> bool {
    matches!(text.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z', b':', b'\\' | b'/', ..] | [b'\\', b'\\', ..])
}

pub(super) struct CommandLine {
    pub words: Vec<String>,
    /// The line was cut at a shell operator, as Compose cuts it.
    pub cut: bool,
}

/// Splits a command as Compose does, which is not quite as a shell does: `#` starts no comment, a backslash escapes
/// anything even in double quotes, and `$(…)` and backticks keep their text together but are not run.
pub(super) fn command_line(text: &str) -> Option<CommandLine> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut closer = None;
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        let kept = match (closer, letter) {
            (None | Some('"' | '`' | ')'), '\\') => Some(match letters.next()? {
                'n' => '\n',
                't' => '\t',
                other => other,
            }),
            (Some(end), _) if letter == end => closer.take().filter(|end| matches!(end, '`' | ')')),
            (Some(_), _) => Some(letter),
            (None, ' ' | '\t' | '\r' | '\n') => {
                words.extend(mem::take(&mut word));
                continue;
            }
            (None, '"' | '\'' | '`') => {
                closer = Some(letter);
                (letter == '`').then_some(letter)
            }
            (None, '(') if word.as_ref().is_some_and(|word| word.ends_with('$')) => {
                closer = Some(')');
                Some(letter)
            }
            (None, '(' | ')') => return None,
            (None, ';' | '&' | '|' | '<' | '>') => {
                let is_descriptor =
                    |word: &String| letter == '>' && word.starts_with(|first: char| first.is_ascii_digit());
                words.extend(word.filter(|word| !is_descriptor(word)));
                return Some(CommandLine { words, cut: true });
            }
            (None, _) => Some(letter),
        };
        word.get_or_insert_default().extend(kept);
    }
    words.extend(word);
    closer.is_none().then_some(CommandLine { words, cut: false })
}

/// The known key that `key` is most likely a slip for.
pub(super) fn nearest(key: &str, known: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    let tolerance = key.len().div_ceil(3).clamp(2, 5);
    let near = known.filter(|known| known.len().abs_diff(key.len()) <= tolerance);
    let (distance, nearest) = near.map(|known| (edit_distance(&key.to_ascii_lowercase(), known), known)).min()?;
    (distance <= tolerance).then_some(nearest)
}

fn edit_distance(from: &str, to: &str) -> usize {
    let mut row: Vec<_> = (0..=to.len()).collect();
    for (i, old) in from.bytes().enumerate() {
        let mut diagonal = mem::replace(&mut row[0], i + 1);
        for (j, new) in to.bytes().enumerate() {
            let best = (diagonal + usize::from(old != new)).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = mem::replace(&mut row[j + 1], best);
        }
    }
    row[to.len()]
}

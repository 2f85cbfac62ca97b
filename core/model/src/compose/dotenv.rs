//! The formats of `.env`, `env_file` and `label_file`. Messages never quote these files, which often hold secrets.

use super::report::{ENTRY_BYTES, Report};
use super::variables::{Lookup, Text, Values, Variable, interpolate};
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Place};

#[derive(Clone, Copy, Default)]
pub(super) enum Format {
    #[default]
    Dotenv,
    /// No quotes, escapes, interpolation or trailing comments.
    Raw,
}

pub(super) struct Reader<'a> {
    /// Variables that beat the file's own in `${…}`, and that a name with no `=` copies.
    pub outer: Lookup<'a>,
    /// Is told of each name that the file sets.
    pub check: fn(&str, &Place, &Report),
    pub report: &'a Report,
}

impl Reader<'_> {
    /// Adds the file's entries to `values`, which its `${…}` can also read.
    pub fn read(&self, file: &str, text: &str, format: Format, values: &mut Values) {
        let mut place = Place { line: 1, ..Place::file(file) };
        let mut rest = text;
        while !rest.is_empty() {
            let start = rest.trim_start();
            place.line += rest[..rest.len() - start.len()].matches('\n').count();
            rest = if start.is_empty() || start.starts_with('#') {
                split_line(start).1
            } else if self.report.spend(ENTRY_BYTES, &place).is_none() {
                return;
            } else {
                self.entry(start, format, &place, values)
            };
            place.line += start[..start.len() - rest.len()].matches('\n').count();
        }
    }

    /// Reads one entry and gives the text after it.
    fn entry<'t>(&self, text: &'t str, format: Format, place: &Place, values: &mut Values) -> &'t str {
        let (text, separators): (_, &[char]) = match format {
            Format::Dotenv => (without_export(text), &['=', ':', '\n']),
            Format::Raw => (text, &['=', '\n']),
        };
        let (name, rest) = text.split_at(text.find(separators).unwrap_or(text.len()));
        let name = name.trim_end();
        let allowed = |letter: char| match format {
            Format::Dotenv => letter.is_alphanumeric() || "_.-[]".contains(letter),
            Format::Raw => !letter.is_whitespace(),
        };
        if name.is_empty() || !name.chars().all(allowed) {
            let remedy =
                "Write `NAME=value`, with letters, digits, `_`, `.` and `-` in the name. `#` starts a comment.";
            self.fail(place, "this line does not start with a variable's name", remedy);
            return split_line(rest).1;
        }
        let (value, rest) = match (rest.strip_prefix(['=', ':']), format) {
            (None, _) => ((self.outer)(name), rest),
            (Some(rest), Format::Raw) => {
                let (line, rest) = split_line(rest);
                (Some(Some(Text::public(line))), rest)
            }
            (Some(rest), Format::Dotenv) => {
                let (value, rest) = self.value(rest.trim_start_matches(is_blank), place, values);
                (Some(value), rest)
            }
        };
        if let Some(value) = value {
            (self.check)(name, place, self.report);
            values.insert(name.into(), value);
        }
        rest
    }

    fn value<'t>(&self, text: &'t str, place: &Place, values: &Values) -> (Variable, &'t str) {
        let lookup = |name: &str| (self.outer)(name).or_else(|| values.get(name).cloned());
        let expand = |template: &str| interpolate(template, &lookup, place, self.report);
        let Some(quote) = text.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
            let (line, rest) = split_line(text);
            return (expand(line.split_once(" #").map_or(line, |(value, _)| value).trim_end()), rest);
        };
        match unquote(&text[1..], quote) {
            Some((template, rest)) if quote == '"' => (expand(&template), rest),
            Some((value, rest)) => (Some(Text::public(&value)), rest),
            None => {
                self.fail(place, "this value's quote is never closed", &format!("Add the closing {quote}."));
                (None, "")
            }
        }
    }

    fn fail(&self, place: &Place, summary: &str, remedy: &str) {
        self.report.push(Diagnostic::error(Code::ComposeInvalid, summary).detail(remedy).at(place));
    }
}

fn is_blank(letter: char) -> bool {
    letter.is_whitespace() && letter != '\n'
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn without_export(text: &str) -> &str {
    let after = text.strip_prefix("export").filter(|after| after.starts_with(is_blank));
    after.map_or(text, |after| after.trim_start_matches(is_blank))
}

/// The text up to the closing quote with its escapes read, and the text after that quote.
fn unquote(mut rest: &str, quote: char) -> Option<(String, &str)> {
    let mut value = String::new();
    loop {
        let (literal, special) = rest.split_at(rest.find([quote, '\\'])?);
        value.push_str(literal);
        let Some(escaped) = special.strip_prefix('\\') else { return Some((value, &special[1..])) };
        let letter = escaped.chars().next()?;
        rest = &escaped[letter.len_utf8()..];
        let octal = rest.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        match (quote, letter, "abfnrtv\\".find(letter), octal) {
            _ if letter == quote => value.push(quote),
            ('"', _, Some(index), _) => value.push(b"\x07\x08\x0c\n\r\t\x0b\\"[index].into()),
            ('"', '$', ..) => value.push_str("$$"),
            ('"', '0', _, Some(byte)) => {
                value.push(byte.into());
                rest = &rest[3..];
            }
            _ => value.extend(['\\', letter]),
        }
    }
}

//! YAML as a tree that remembers its lines, with aliases and merge keys resolved.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, Tag};

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use crate::limits;

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// For the value of a mapping, the line of its key.
    pub place: Place,
    pub value: Value,
    /// A scalar with no quotes and no `!!str`, which YAML may read as a number or a boolean.
    pub plain: bool,
    /// A local tag such as `!reset`, with its `!`.
    pub tag: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Scalar(String),
    Sequence(Vec<Node>),
    Mapping(IndexMap<String, Node>),
}

/// Reads a file of one document. An empty file is null.
pub fn parse(file: &str, text: &str) -> Result<Node> {
    let mut documents = parse_all(file, text)?.into_iter();
    let first = documents.next();
    if let Some(extra) = documents.find(|document| document.value != Value::Null) {
        return Err(invalid(&extra.place, "the file holds a second document", "Remove the `---` above it.").into());
    }
    Ok(first.unwrap_or_else(|| Node { place: Place::file(file), value: Value::Null, plain: true, tag: None }))
}

/// Reads every document of a file.
pub fn parse_all(file: &str, text: &str) -> Result<Vec<Node>> {
    // The scanner holds a whole bracket's tokens before it gives the first event, so these are counted beforehand.
    if text.bytes().filter(|byte| b",[]{}".contains(byte)).count() > limits::YAML_NODES {
        let summary = format!("the file has more than {} brackets and commas", limits::YAML_NODES);
        return Err(Diagnostic::error(Code::LimitExceeded, summary).detail("Shrink it.").at(&Place::file(file)).into());
    }
    let file = Arc::from(file);
    // To YAML a lone CR ends a line too, and lines are counted here as the parser counts them.
    let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut scanned, mut tries) = (0, HashMap::new());
    loop {
        let error = match scan(&file, &text)? {
            Ok(events) => return documents(file, &events),
            Err(error) => error,
        };
        scanned += text.len();
        let tries = tries.entry(error.marker().line()).and_modify(|tries| *tries += 1).or_insert(0);
        match indent_continuation(&text, &error) {
            Some(mended) if scanned + mended.len() <= limits::YAML_BYTES && *tries <= limits::NESTING => text = mended,
            _ => return Err(syntax_error(&Place { file, line: error.marker().line() }, &error).into()),
        }
    }
}

fn documents(file: Arc<str>, events: &[(Event<'_>, usize)]) -> Result<Vec<Node>> {
    let mut tree = Tree { file, events, anchors: anchors(events), nodes: 0, bytes: 0, errors: Diagnostics::default() };
    let mut documents = Vec::new();
    let mut cursor = 0;
    while cursor < events.len() {
        documents.push(tree.node(&mut cursor, 0, false)?);
    }
    tree.errors.finish()?;
    Ok(documents)
}

/// The events that make up nodes, each with its line, or the parser's objection.
fn scan<'a>(file: &Arc<str>, text: &'a str) -> Result<Result<Vec<(Event<'a>, usize)>, ScanError>, Diagnostic> {
    let mut events = Vec::new();
    let mut depth = 0;
    for event in Parser::new_from_str(text) {
        let (event, line) = match event {
            Ok((event, span)) => (event, span.start.line()),
            Err(error) => return Ok(Err(error)),
        };
        match event {
            Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
            Event::SequenceEnd | Event::MappingEnd => depth -= 1,
            Event::Scalar(..) | Event::Alias(_) => {}
            _ => continue,
        }
        if depth > limits::NESTING {
            return Err(too_deep(&Place { file: file.clone(), line }));
        }
        if events.len() > 2 * limits::YAML_NODES {
            return Err(too_large(&Place { file: file.clone(), line }));
        }
        events.push((event, line));
    }
    Ok(Ok(events))
}

/// YAML 1.2 wants the later lines of a bracket or quote indented past its key. Compose does not, and a `]` right
/// under its key is common. Leading spaces mean nothing there, so adding some changes no value and no line number.
fn indent_continuation(text: &str, error: &ScanError) -> Option<String> {
    let line_start: usize = text.split_inclusive('\n').take(error.marker().line() - 1).map(str::len).sum();
    let (start, end) = match error.info() {
        "invalid indentation" | "invalid indentation in flow construct" => (line_start.checked_sub(1)?, line_start),
        "invalid indentation in quoted scalar" => {
            let start = line_start + text[line_start..].char_indices().nth(error.marker().col())?.0;
            (start, start + closing_quote(&text[start..])?)
        }
        _ => return None,
    };
    Some([&text[..start], &text[start..end].replace('\n', "\n    "), &text[end..]].concat())
}

fn closing_quote(quoted: &str) -> Option<usize> {
    let mut bytes = quoted.bytes().enumerate().peekable();
    let (_, quote) = bytes.next()?;
    while let Some((index, byte)) = bytes.next() {
        match (quote, byte) {
            (b'"', b'\\') => drop(bytes.next()),
            (b'\'', b'\'') if bytes.next_if(|(_, next)| *next == quote).is_some() => {}
            _ if byte == quote => return Some(index),
            _ => {}
        }
    }
    None
}

/// Where each anchored node starts. An alias replays the events from there, so an unused anchor costs no copy.
fn anchors(events: &[(Event<'_>, usize)]) -> HashMap<usize, usize> {
    let anchor = |(index, (event, _)): (usize, &(Event<'_>, usize))| match event {
        Event::Scalar(_, _, id, _) | Event::SequenceStart(id, _) | Event::MappingStart(id, _) => Some((*id, index)),
        _ => None,
    };
    events.iter().enumerate().filter_map(anchor).collect()
}

struct Tree<'a> {
    file: Arc<str>,
    events: &'a [(Event<'a>, usize)],
    anchors: HashMap<usize, usize>,
    nodes: usize,
    bytes: usize,
    errors: Diagnostics,
}

impl Tree<'_> {
    /// Builds the node at `cursor` and steps past it. A replay's mistakes were reported at its anchor.
    fn node(&mut self, cursor: &mut usize, depth: usize, replay: bool) -> Result<Node, Diagnostic> {
        let (event, line) = &self.events[*cursor];
        *cursor += 1;
        let place = Place { file: self.file.clone(), line: *line };
        let (value, plain, tag) = match event {
            Event::Alias(id) => return self.node(&mut self.anchors[id].clone(), depth, true),
            Event::Scalar(text, style, _, tag) => {
                let is_string = |tag: &Tag| tag.is_yaml_core_schema() && tag.suffix == "str";
                let plain = *style == ScalarStyle::Plain && !tag.as_deref().is_some_and(is_string);
                let null = plain && matches!(&**text, "" | "~" | "null" | "Null" | "NULL");
                self.bytes += text.len();
                (if null { Value::Null } else { Value::Scalar(text.to_string()) }, plain, tag)
            }
            _ if depth == limits::NESTING => return Err(too_deep(&place)),
            Event::SequenceStart(_, tag) => (Value::Sequence(self.children(cursor, depth, replay)?), false, tag),
            Event::MappingStart(_, tag) => {
                let children = self.children(cursor, depth, replay)?;
                let (entries, errors) = mapping(children);
                if !replay {
                    self.errors.extend(errors);
                }
                (Value::Mapping(entries), false, tag)
            }
            _ => unreachable!("the parser balances its events"),
        };
        let tag = tag.as_ref().filter(|tag| !tag.is_yaml_core_schema()).map(ToString::to_string);
        self.nodes += 1;
        self.bytes += tag.as_ref().map_or(0, String::len);
        if self.nodes > limits::YAML_NODES || self.bytes > limits::YAML_BYTES {
            return Err(too_large(&place));
        }
        Ok(Node { place, value, plain, tag })
    }

    fn children(&mut self, cursor: &mut usize, depth: usize, replay: bool) -> Result<Vec<Node>, Diagnostic> {
        let mut children = Vec::new();
        while !matches!(self.events[*cursor].0, Event::SequenceEnd | Event::MappingEnd) {
            children.push(self.node(cursor, depth + 1, replay)?);
        }
        *cursor += 1;
        Ok(children)
    }
}

/// Pairs alternating keys and values, and fills in what merge keys bring.
fn mapping(children: Vec<Node>) -> (IndexMap<String, Node>, Diagnostics) {
    let mut entries = IndexMap::<String, Node>::with_capacity(children.len() / 2);
    let mut errors = Diagnostics::default();
    let mut merged = Vec::new();
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        let Value::Scalar(name) = key.value else {
            errors.push(invalid(&key.place, "a key must be text", "Put quotes round a value that starts with `{`."));
            continue;
        };
        if key.plain && name == "<<" {
            match value.value {
                Value::Sequence(sources) => merged.extend(sources),
                _ => merged.push(Node { place: key.place, ..value }),
            }
        } else if let Some(first) = entries.get(&name) {
            let summary = format!("the key `{name}` is already set on line {}", first.place.line);
            errors.push(invalid(&key.place, &summary, "Remove one of the two."));
        } else {
            entries.insert(name, Node { place: key.place, ..value });
        }
    }
    for source in merged {
        let Value::Mapping(source) = source.value else {
            errors.push(invalid(&source.place, "`<<` merges only mappings", "Write `<<: *name` or `<<: [*a, *b]`."));
            continue;
        };
        for (name, value) in source {
            entries.entry(name).or_insert(value);
        }
    }
    (entries, errors)
}

fn invalid(place: &Place, summary: &str, remedy: &str) -> Diagnostic {
    Diagnostic::error(Code::YamlInvalid, summary).detail(remedy).at(place)
}

fn syntax_error(place: &Place, error: &ScanError) -> Diagnostic {
    // The scanner looks ahead, so it can meet its own limit on nesting before ours is reached.
    if error.info().contains("recursion limit") {
        return too_deep(place);
    }
    let summary = format!("the file is not valid YAML: {}", error.info());
    invalid(place, &summary, "Check the indentation, quotes and brackets on this line and just above it.")
}

fn too_deep(place: &Place) -> Diagnostic {
    let summary = format!("the file nests more than {} levels deep", limits::NESTING);
    Diagnostic::error(Code::LimitExceeded, summary).detail("Flatten it. No alias may lie inside its anchor.").at(place)
}

fn too_large(place: &Place) -> Diagnostic {
    let (nodes, mebibytes) = (limits::YAML_NODES, limits::YAML_BYTES >> 20);
    let summary = format!("with its aliases expanded, the file has more than {nodes} nodes or {mebibytes} MiB of text");
    Diagnostic::error(Code::LimitExceeded, summary).detail("Shrink it, or use fewer aliases.").at(place)
}

//! The images that a Dockerfile starts from. The builder gets no registry logins, so they are pulled for it.

use std::collections::{BTreeMap, BTreeSet};

/// Those named by `# syntax=`, `FROM`, `COPY --from` and `RUN --mount=from=`, but for stages and `scratch`.
/// A name that depends on a variable with no value is left to the builder.
pub fn base_images(text: &str, given: &BTreeMap<String, String>) -> BTreeSet<String> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let directives = lines.clone().map_while(|line| line.strip_prefix('#')?.split_once('='));
    let syntax = directives.filter(|(name, _)| name.trim().eq_ignore_ascii_case("syntax"));
    let mut images: BTreeSet<String> = syntax.map(|(_, image)| image.trim().into()).collect();

    let (mut arguments, mut stages) = (BTreeMap::new(), vec!["scratch".to_owned()]);
    let mut heredoc: Option<&str> = None;
    let joined = lines.filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n").replace("\\\n", " ");
    for line in joined.lines() {
        if let Some(end) = heredoc {
            heredoc = (line != end).then_some(end);
            continue;
        }
        let mut words = line.split_whitespace();
        let instruction = words.next().unwrap_or_default().to_ascii_uppercase();
        heredoc = words.clone().find_map(|word| word.strip_prefix("<<")).map(|end| end.trim_matches(['-', '"', '\'']));
        let flags: Vec<_> = words.clone().take_while(|word| word.starts_with("--")).collect();
        let words: Vec<_> = words.skip(flags.len()).collect();
        let mut named: Vec<_> = flags
            .iter()
            .flat_map(|flag| flag.split(','))
            .filter_map(|part| Some(part.split_once("from=")?.1))
            .collect();
        match (&*instruction, &words[..]) {
            ("ARG", _) => {
                for (name, default) in words.iter().map(|word| crate::identity::split_optional(word, '=')) {
                    let default = default.and_then(|default| expand(default.trim_matches(['"', '\'']), &arguments));
                    // Only the arguments before the first FROM are in its scope, and those come first.
                    if let Some(value) = given.get(name).cloned().or(default) {
                        arguments.entry(name.to_owned()).or_insert(value);
                    }
                }
            }
            ("FROM", [image, ..]) => named.push(image),
            _ => {}
        }
        let is_image = |name: &String| !stages.contains(&name.to_lowercase()) && name.parse::<usize>().is_err();
        images.extend(named.into_iter().filter_map(|name| expand(name, &arguments)).filter(is_image));
        if let ("FROM", [_, _, stage]) = (&*instruction, &words[..]) {
            stages.push(stage.to_lowercase());
        }
    }
    // A stage may be named after it is first used.
    images.retain(|name| {
        !stages[1..].contains(name) || joined.to_lowercase().contains(&format!("from {name} as {name}"))
    });
    images
}

/// `$NAME`, `${NAME}` and `${NAME:-default}`. No image's name is anywhere near as long as the limit.
fn expand(text: &str, arguments: &BTreeMap<String, String>) -> Option<String> {
    let mut parts = text.split('$');
    let mut expanded = parts.next()?.to_owned();
    for part in parts {
        let (inside, rest) = match part.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None => part.split_at(part.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(part.len())),
        };
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        expanded += arguments
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty() || default.is_none())
            .or(default)?;
        expanded += rest;
        if expanded.len() > 1024 {
            return None;
        }
    }
    Some(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_image_and_no_stage() {
        let text = "# syntax=docker/dockerfile:1\r\nARG BASE=alpine TAG\r\nARG FULL=$BASE:${TAG:-3}\n\
                    from --platform=$BUILDPLATFORM ${FULL} AS Build\nRUN --mount=type=bind,from=tools:1,target=/t \\\n  make\n\
                    RUN python3 <<EOF\nfrom os import path\nEOF\nFROM node AS node\nFROM scratch\nCOPY --from=build / /\n\
                    COPY --from=0 / /\nCOPY --from=nginx:1 / /\nFROM img-$TARGETARCH\n";
        let images = base_images(text, &[("BASE".into(), "debian".into())].into());
        assert_eq!(Vec::from_iter(images), ["debian:3", "docker/dockerfile:1", "nginx:1", "node", "tools:1"]);
    }
}

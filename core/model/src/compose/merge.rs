//! Compose's rules for laying one document over another.
//!
//! Lists are only joined here. Which entries replace each other (mounts by target, say) is left to their readers.

use std::collections::HashMap;
use std::mem;

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::report::ENTRY_BYTES;
use super::tree::{Data, Item, Tag};
use super::variables::Text;

/// How an item lies over an earlier one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    /// Mappings merge by key, lists are joined, a scalar replaces, and null changes nothing.
    Deep,
    Whole,
    /// Deep, unless the two name different drivers.
    SameDriver,
    /// A list whose entries merge where their subnets are equal.
    BySubnet,
}

type Reshape = fn(&mut Item);

/// The keys that have several spellings or a rule of their own. `*` is any key or list entry.
const SHAPES: &[(&str, Reshape)] = &[
    ("networks.*.ipam.config", |item| item.rule = Rule::BySubnet),
    ("networks.*.labels", dictionary),
    ("volumes.*.labels", dictionary),
    ("services.*.annotations", dictionary),
    ("services.*.build", |item| short_for(item, "context")),
    ("services.*.build.args", dictionary),
    ("services.*.build.extra_hosts", hosts),
    ("services.*.build.labels", dictionary),
    ("services.*.command", whole),
    ("services.*.depends_on", dependencies),
    ("services.*.deploy.labels", dictionary),
    ("services.*.deploy.resources.reservations.devices.*.options", dictionary),
    ("services.*.dns", list),
    ("services.*.dns_search", list),
    ("services.*.entrypoint", whole),
    ("services.*.env_file", list),
    ("services.*.env_file.*", |item| short_for(item, "path")),
    ("services.*.environment", dictionary),
    ("services.*.extends", |item| short_for(item, "service")),
    ("services.*.extra_hosts", hosts),
    ("services.*.gpus.*.options", dictionary),
    ("services.*.healthcheck.test", whole),
    ("services.*.label_file", list),
    ("services.*.labels", dictionary),
    ("services.*.logging", |item| item.rule = Rule::SameDriver),
    ("services.*.networks", names),
    ("services.*.configs.*", |item| short_for(item, "source")),
    ("services.*.secrets.*", |item| short_for(item, "source")),
    ("services.*.sysctls", dictionary),
    ("services.*.tmpfs", list),
    ("services.*.ulimits.*", whole),
    ("include.*", |item| short_for(item, "path")),
    ("include.*.path", list),
    ("include.*.env_file", list),
];

/// Gives each key of a document one spelling, and its rule.
pub(super) fn normalize(document: &mut Item) {
    for (pattern, reshape) in SHAPES {
        visit(document, &pattern.split('.').collect::<Vec<_>>(), *reshape);
    }
}

fn visit(item: &mut Item, pattern: &[&str], reshape: Reshape) {
    match (pattern, &mut item.data) {
        ([], _) => reshape(item),
        (["*", rest @ ..], Data::List(items)) => items.iter_mut().for_each(|item| visit(item, rest, reshape)),
        (["*", rest @ ..], Data::Map(entries)) => entries.values_mut().for_each(|item| visit(item, rest, reshape)),
        ([key, rest @ ..], Data::Map(entries)) => {
            entries.get_mut(*key).into_iter().for_each(|item| visit(item, rest, reshape));
        }
        _ => {}
    }
}

fn whole(item: &mut Item) {
    item.rule = Rule::Whole;
}

/// A scalar stands for a list of one.
fn list(item: &mut Item) {
    if matches!(item.data, Data::Text(_) | Data::Unknown) {
        item.data = Data::List(vec![item.with(item.data.clone())]);
    }
}

/// A scalar stands for a mapping of one key.
fn short_for(item: &mut Item, key: &str) {
    if matches!(item.data, Data::Text(_) | Data::Unknown) {
        item.data = Data::Map(Box::new([(key.into(), item.with(item.data.clone()))].into()));
    }
}

/// A list of scalars stands for a mapping. `reshape` is for each of its values, however they were written.
fn keyed(item: &mut Item, split: fn(&Text) -> (String, Data), reshape: Reshape) {
    let Data::List(items) = &item.data else { return visit(item, &["*"], reshape) };
    let mut entries = IndexMap::new();
    for entry in items.iter().filter(|entry| entry.tag != Some(Tag::Reset)) {
        let Some(text) = entry.field().scalar() else { continue };
        let (key, data) = split(text);
        let shown = entry.written.as_deref().filter(|written| !written.starts_with(&key)).unwrap_or(&key);
        let mut value = Item { name: item.name_of(shown), ..entry.with(data) };
        reshape(&mut value);
        merge_entry(&mut entries, key, value);
    }
    item.data = Data::Map(Box::new(entries));
}

fn names(item: &mut Item) {
    keyed(item, |name| (name.value.to_string(), Data::Null), |_| {});
}

/// `NAME=value` entries or a mapping. A name with no value replaces an earlier value too.
fn dictionary(item: &mut Item) {
    let split = |text: &Text| match text.value.split_once('=') {
        Some((name, value)) => (name.into(), Data::Text(text.part(value))),
        None => (text.value.to_string(), Data::Null),
    };
    keyed(item, split, whole);
}

fn dependencies(item: &mut Item) {
    if !matches!(item.data, Data::List(_)) {
        return;
    }
    names(item);
    visit(item, &["*"], |entry| {
        let defaults = [("condition", "service_started"), ("required", "true")];
        let defaults = defaults.map(|(key, value)| (key.into(), entry.with(Data::Text(Text::public(value)))));
        entry.data = Data::Map(Box::new(defaults.into()));
    });
}

/// `host=address` entries stand for a mapping from each host to its addresses.
fn hosts(item: &mut Item) {
    keyed(
        item,
        |text| {
            let (host, address) =
                text.value.split_once('=').or(text.value.split_once(':')).unwrap_or((&text.value, ""));
            (host.into(), Data::Text(text.part(address)))
        },
        list,
    );
}

/// Lays `over` on `base`. The tags of `over` stay in the result, since they also apply to what lies under `base`.
pub(super) fn merge(base: &mut Item, mut over: Item) {
    let drivers = [&*base, &over].map(|item| text_at(item, "driver").map(|text| &text.value));
    let other_driver = over.rule == Rule::SameDriver && matches!(drivers, [Some(old), Some(new)] if old != new);
    if over.tag.is_some() || over.rule == Rule::Whole || other_driver {
        *base = over;
        return;
    }
    match (&mut base.data, &mut over.data) {
        (_, Data::Null) if base.tag != Some(Tag::Reset) => {}
        (Data::Map(entries), Data::Map(more)) => more.drain(..).for_each(|(key, item)| merge_entry(entries, key, item)),
        (Data::List(pools), Data::List(more)) if over.rule == Rule::BySubnet => merge_pools(pools, mem::take(more)),
        (Data::List(items), Data::List(more)) => items.append(more),
        _ => *base = over,
    }
}

fn merge_entry(entries: &mut IndexMap<String, Item>, key: String, item: Item) {
    match entries.entry(key) {
        Entry::Occupied(mut entry) => merge(entry.get_mut(), item),
        Entry::Vacant(entry) => drop(entry.insert(item)),
    }
}

fn merge_pools(pools: &mut Vec<Item>, more: Vec<Item>) {
    let subnet = |pool: &Item| text_at(pool, "subnet").map(|text| text.value.clone());
    let counted = pools.iter().take_while(|pool| pool.field().spend(ENTRY_BYTES).is_some());
    let index: HashMap<_, _> = counted.map(subnet).zip(0..).collect();
    for pool in more {
        match index.get(&subnet(&pool)) {
            Some(&position) => merge(&mut pools[position], pool),
            None => pools.push(pool),
        }
    }
}

fn text_at<'a>(item: &'a Item, key: &str) -> Option<&'a Text> {
    match &item.field().get(key).item()?.data {
        Data::Text(text) => Some(text),
        _ => None,
    }
}

/// Drops what `!reset` marks and forgets the tags, once nothing more lies under the item.
pub(super) fn settle(item: &mut Item) {
    let keep = |item: &mut Item| {
        let reset = item.tag == Some(Tag::Reset);
        settle(item);
        !reset
    };
    item.tag = None;
    match &mut item.data {
        Data::List(items) => items.retain_mut(keep),
        Data::Map(entries) => entries.retain(|_, item| keep(item)),
        _ => {}
    }
}

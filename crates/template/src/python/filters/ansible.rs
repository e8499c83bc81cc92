//! The filters that Copier always loads, which come from Ansible.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::Md5;
use minijinja::value::ValueKind;
use minijinja::{State, Value};
use sha1::{Digest, Sha1};
use sha2::{Sha224, Sha256, Sha384, Sha512};

use super::{Table, sequence};
use crate::python::call::{Argument, Call};
use crate::python::object::{self, dict, generator, items, list, tuple};
use crate::python::print::{self, text};
use crate::python::twister::Twister;
use crate::python::{Draws, Result, clock, deeper, fail, json, regex, unsupported, yaml};

pub(super) const FILTERS: Table = &[
    ("to_yaml", yaml::dump_filter),
    ("to_nice_yaml", yaml::dump_filter),
    ("from_yaml", |_, value, _| {
        value
            .as_str()
            .map_or_else(|| Ok(value.clone()), yaml::load_one)
    }),
    ("from_yaml_all", |_, value, _| {
        value.as_str().map_or_else(
            || Ok(value.clone()),
            |text| yaml::load_all(text, yaml::Reading::Plain).map(generator),
        )
    }),
    ("to_json", to_json),
    ("to_nice_json", to_json),
    ("from_json", |_, value, _| json::load(&text(value)?)),
    ("regex_search", regex::search),
    ("regex_replace", regex::replace),
    ("regex_findall", regex::find_all),
    ("regex_escape", regex::escape),
    ("strftime", clock::strftime_filter),
    ("to_datetime", clock::Moment::parse),
    ("b64encode", |_, value, call| {
        utf8_only(call).and_then(|()| Ok(STANDARD.encode(bytes(value)?).into()))
    }),
    ("b64decode", |_, value, call| {
        utf8_only(call)?;
        let bytes = STANDARD
            .decode(text(value)?.replace(char::is_whitespace, ""))
            .ok();
        bytes
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .map_or_else(
                || fail("this is not text in Base64"),
                |text| Ok(text.into()),
            )
    }),
    ("hash", |_, value, call| {
        hash(value, call.one("hashtype")?.string_or("sha1")?)
    }),
    ("md5", |_, value, _| hash(value, "md5")),
    ("sha1", |_, value, _| hash(value, "sha1")),
    ("checksum", |_, value, _| hash(value, "sha1")),
    ("to_uuid", to_uuid),
    ("type_debug", |_, value, _| {
        Ok(print::type_name(value).into())
    }),
    ("bool", |_, value, _| {
        let is_yes = |text: &str| ["yes", "on", "1", "true"].contains(&&*text.to_lowercase());
        Ok(if value.is_none() {
            value.clone()
        } else {
            value.as_str().map_or(*value == 1.into(), is_yes).into()
        })
    }),
    ("quote", |_, value, _| {
        let word = text(value)?;
        let is_safe = !word.is_empty()
            && word
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "_@%+=:,./-".contains(letter));
        Ok(if is_safe {
            word.into()
        } else {
            format!("'{}'", word.replace('\'', "'\"'\"'")).into()
        })
    }),
    ("mandatory", |_, value, call| {
        let message = call
            .one("msg")?
            .string_or("a mandatory value is undefined")?;
        if value.is_undefined() {
            fail(message)
        } else {
            Ok(value.clone())
        }
    }),
    ("ternary", |_, value, call| {
        let [yes, no, none] = call.bind(["true_val", "false_val", "none_val"])?;
        let chosen = if value.is_true() { yes } else { no };
        none.given()
            .filter(|_| value.is_none())
            .map_or_else(|| chosen.required(), Ok)
            .cloned()
    }),
    ("extract", |_, value, call| {
        let [container, more] = call.bind(["container", "morekeys"])?;
        let more = more.given().map_or(Ok(Vec::new()), |more| {
            if object::is_list(more) {
                items(more)
            } else {
                Ok(vec![more.clone()])
            }
        })?;
        more.iter()
            .try_fold(container.required()?.get_item(value)?, |found, key| {
                found.get_item(key)
            })
    }),
    ("flatten", |_, value, call| {
        flatten(value, call.one("levels")?.limit()?, 0).map(list)
    }),
    ("combine", |_, value, call| {
        let is_recursive = call.keyword("recursive").flag(false);
        let terms = [value].into_iter().chain(call.positional).map(|term| {
            if object::is_list(term) {
                items(term)
            } else {
                Ok(vec![term.clone()])
            }
        });
        terms
            .collect::<Result<Vec<_>>>()?
            .concat()
            .iter()
            .try_fold(dict::<Value>([]), |all, term| {
                combine(&all, term, is_recursive, 0)
            })
    }),
    ("subelements", subelements),
    ("ans_groupby", sequence::group),
    ("comment", comment),
    ("ans_random", random),
    ("shuffle", |state, value, call| {
        let (mut below, mut all) = (draws(state, call.one("seed")?)?, items(value)?);
        (1..all.len())
            .rev()
            .for_each(|index| all.swap(index, position(&mut below, index + 1)));
        Ok(list(all))
    }),
    ("random_mac", |state, value, call| {
        call.bind([])?;
        let (draws, prefix) = (Draws::of(state)?, text(value)?.to_lowercase());
        let given = prefix
            .split(':')
            .filter(|pair| !pair.is_empty())
            .map(str::to_owned);
        let pairs = given.chain(std::iter::repeat_with(|| {
            draws.letters(2, "0123456789abcdef")
        }));
        Ok(pairs.take(6).collect::<Vec<_>>().join(":").into())
    }),
];

fn bytes(value: &Value) -> Result<Vec<u8>> {
    let own = value.as_bytes().map(|bytes| Ok(bytes.to_vec()));
    own.unwrap_or_else(|| Ok(text(value)?.into_owned().into()))
}

fn utf8_only(call: &Call<'_>) -> Result<()> {
    match call.one("encoding")?.string_or("utf-8")? {
        "utf-8" | "utf8" | "UTF-8" => Ok(()),
        other => unsupported(format_args!("the encoding `{other}`")),
    }
}

fn to_json(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [indent, sort_keys, ensure_ascii, separators] =
        call.bind(["indent", "sort_keys", "ensure_ascii", "separators"])?;
    let is_nice = call.name == "to_nice_json";
    let mut style = json::Style::new(indent, is_nice.then_some(4), sort_keys.flag(is_nice))?;
    style.ensure_ascii = ensure_ascii.flag(true);
    if let Some(pair) = separators.given() {
        style.separators = (
            pair.get_item_by_index(0)?.to_string(),
            pair.get_item_by_index(1)?.to_string(),
        );
    } else if is_nice {
        style.separators.0 = ",".into();
    }
    style.dump(value).map(Value::from)
}

fn hash(value: &Value, algorithm: &str) -> Result {
    let text = bytes(value)?;
    Ok(Value::from(match &*algorithm.to_lowercase() {
        "md5" => hex::encode(Md5::digest(&*text)),
        "sha1" => hex::encode(Sha1::digest(&*text)),
        "sha224" => hex::encode(Sha224::digest(&*text)),
        "sha256" => hex::encode(Sha256::digest(&*text)),
        "sha384" => hex::encode(Sha384::digest(&*text)),
        "sha512" => hex::encode(Sha512::digest(&*text)),
        _ => return unsupported(format_args!("the hash `{algorithm}`")),
    }))
}

fn to_uuid(_: &mut State, value: &Value, _: &Call<'_>) -> Result {
    const NAMESPACE: u128 = 0x2085_1c88_ac15_449f_9ee7_7482_9105_da86;
    let mut bytes = Sha1::new()
        .chain_update(NAMESPACE.to_be_bytes())
        .chain_update(&*text(value)?)
        .finalize();
    bytes[6] = bytes[6] & 0x0f | 0x50;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16]
        .map(|part| hex::encode(&bytes[part]))
        .join("-")
        .into())
}

/// Gives numbers below a bound: Python's own if there is a seed.
fn draws(state: &State, seed: Argument<'_>) -> Result<Box<dyn FnMut(u128) -> u128>> {
    if let Some(mut twister) = seed.given().map(Twister::new).transpose()? {
        return Ok(Box::new(move |bound| twister.below(bound)));
    }
    let draws = Draws::of(state)?;
    Ok(Box::new(move |bound| draws.below(bound)))
}

fn position(below: &mut dyn FnMut(u128) -> u128, length: usize) -> usize {
    usize::try_from(below(length as u128)).unwrap_or(0)
}

fn random(state: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [start, step, seed] = call.bind(["start", "step", "seed"])?;
    let mut below = draws(state, seed)?;
    let Some(end) = object::integer(value) else {
        let all = items(value)?;
        return if all.is_empty() {
            fail("there is nothing to choose from")
        } else {
            Ok(all[position(&mut below, all.len())].clone())
        };
    };
    let (start, step) = (
        i128::from(start.integer_or(0)?),
        i128::from(step.integer_or(1)?.max(1)),
    );
    match u128::try_from(end.saturating_sub(start).saturating_add(step - 1) / step) {
        Ok(count @ 1..) => Ok(crate::python::operators::whole(
            start + step * below(count).cast_signed(),
        )),
        _ => fail("there is nothing to choose from"),
    }
}

/// Each list ends at its first absent item.
fn flatten(value: &Value, levels: usize, depth: usize) -> Result<Vec<Value>> {
    let mut flat = Vec::new();
    for item in items(value)?
        .into_iter()
        .take_while(|item| !item.is_none() && !matches!(item.as_str(), Some("None" | "null")))
    {
        if item.kind() == ValueKind::Seq && depth < levels {
            flat.extend(flatten(&item, levels, deeper(depth)?)?);
        } else {
            flat.push(item);
        }
    }
    Ok(flat)
}

fn combine(base: &Value, more: &Value, is_recursive: bool, depth: usize) -> Result {
    let mut pairs = object::pairs(base)?;
    for (key, item) in object::pairs(more)? {
        let inner = object::get(base, &key).filter(|old| {
            is_recursive && old.kind() == ValueKind::Map && item.kind() == ValueKind::Map
        });
        pairs.push((
            key,
            inner.map_or_else(
                || Ok(item.clone()),
                |old| combine(&old, &item, true, deeper(depth)?),
            )?,
        ));
    }
    Ok(dict(pairs))
}

fn subelements(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let [path, skips_missing] = call.bind(["subelements", "skip_missing"])?;
    let path = path.required()?;
    let steps = path.as_str().map_or_else(
        || items(path),
        |path| Ok(path.split('.').map(Value::from).collect()),
    )?;
    let mut pairs = Vec::new();
    for (_, element) in print::members(value, false)? {
        match steps
            .iter()
            .try_fold(element.clone(), |found, step| object::get(&found, step))
        {
            Some(found) => pairs.extend(
                items(&found)?
                    .into_iter()
                    .map(|item| tuple([element.clone(), item])),
            ),
            None if skips_missing.flag(false) => {}
            None => return fail(format!("an element has no `{path}`")),
        }
    }
    Ok(list(pairs))
}

fn comment(_: &mut State, value: &Value, call: &Call<'_>) -> Result {
    let names = [
        "style",
        "decoration",
        "beginning",
        "end",
        "prefix",
        "prefix_count",
        "postfix",
        "postfix_count",
    ];
    let [
        style,
        decoration,
        beginning,
        end,
        prefix,
        prefix_count,
        postfix,
        postfix_count,
    ] = call.bind(names)?;
    let usual = match style.string_or("plain")? {
        "plain" => ["", "# ", ""],
        "erlang" => ["", "% ", ""],
        "c" => ["", "// ", ""],
        "cblock" => ["/*", " * ", " */"],
        "xml" => ["<!--", " - ", "-->"],
        other => return fail(format!("`{other}` is no style of comment")),
    };
    let decoration = decoration.string_or(usual[1])?;
    let (beginning, end, bare) = (
        beginning.string_or(usual[0])?,
        end.string_or(usual[2])?,
        decoration.trim_end(),
    );
    let body = format!(
        "{decoration}{}",
        text(value)?.replace('\n', &format!("\n{decoration}"))
    );
    let body = body.replace(&format!("{decoration}\n"), &format!("{bare}\n"));
    let prefix = prefix.string_or(bare)?;
    let mut lines: Vec<_> = (!beginning.is_empty())
        .then_some(beginning)
        .into_iter()
        .collect();
    lines.extend(std::iter::repeat_n(
        prefix.trim_start_matches('\n'),
        if prefix.is_empty() {
            0
        } else {
            prefix_count.size_or(1)?
        },
    ));
    lines.push(&body);
    lines.extend(std::iter::repeat_n(
        postfix.string_or(bare)?,
        postfix_count.size_or(1)?,
    ));
    lines.extend((!end.is_empty()).then_some(end));
    Ok(lines.join("\n").into())
}

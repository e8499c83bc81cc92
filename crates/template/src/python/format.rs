//! `"%s" % value` and `"{}".format(value)`. MiniJinja lays each field out.

use minijinja::Value;
use minijinja::formatting::{FormatStyle, format};
use minijinja::value::ValueKind;

use super::call::Call;
use super::{Result, check_size, fail, filters, object, print, unsupported};

fn converted(value: &Value, conversion: char) -> Result {
    Ok(match conversion {
        's' => print::text(value)?.into(),
        'r' => print::representation(value)?.into(),
        'a' => print::ascii(&print::representation(value)?).into(),
        _ => return fail(format!("`{conversion}` is no conversion")),
    })
}

pub(super) fn percent(pattern: &str, operand: &Value) -> Result<String> {
    let values = if operand.is_tuple() {
        object::items(operand)?
    } else {
        vec![operand.clone()]
    };
    let mut values = values.into_iter();
    let (mut output, mut rest) = (String::new(), pattern);
    while let Some((before, mut field)) = rest.split_once('%') {
        output.push_str(before);
        let mut named = None;
        if let Some((key, after)) = field
            .strip_prefix('(')
            .and_then(|field| field.split_once(')'))
        {
            named = Some(
                object::get(operand, &key.into())
                    .map_or_else(|| fail(format!("the format needs the key `{key}`")), Ok)?,
            );
            field = after;
        }
        let tail = field.trim_start_matches(|letter: char| {
            letter.is_ascii_digit() || "#-+ .*".contains(letter)
        });
        let mut layout = field[..field.len() - tail.len()].to_owned();
        let Some(conversion) = tail.chars().next() else {
            return fail("the format ends in `%`");
        };
        rest = &tail[conversion.len_utf8()..];
        if conversion == '%' {
            output.push('%');
            continue;
        }
        let mut next = || {
            values
                .next()
                .map_or_else(|| fail("the format needs more values"), Ok)
        };
        while layout.contains('*') {
            layout = layout.replacen('*', &filters::to_integer(&next()?)?.to_string(), 1);
        }
        let value = named.map_or_else(next, Ok)?;
        let (value, conversion) = match (conversion, object::float(&value)) {
            ('s' | 'r' | 'a', _) => (converted(&value, conversion)?, 's'),
            ('d' | 'i' | 'u', Some(_)) => (filters::to_integer(&value)?, 'd'),
            ('e' | 'E' | 'f' | 'F' | 'g' | 'G', Some(number)) => (number.into(), conversion),
            _ => (value, conversion),
        };
        let field = format!("%{layout}{conversion}");
        output.push_str(&field_of(FormatStyle::Printf, &field, &value)?);
        check_size(output.len())?;
    }
    if values.next().is_some() && operand.kind() != ValueKind::Map && !object::is_list(operand) {
        return fail("the format has fewer fields than values");
    }
    Ok(output + rest)
}

pub(super) fn braces(pattern: &str, call: &Call<'_>) -> Result<String> {
    fill(pattern, call, &mut 0, true)
}

fn fill(pattern: &str, call: &Call<'_>, next: &mut usize, can_nest: bool) -> Result<String> {
    let (mut output, mut rest) = (String::new(), pattern);
    while let Some(start) = rest.find(['{', '}']) {
        let (brace, after) = rest[start..].split_at(1);
        output.push_str(&rest[..start]);
        if let Some(after) = after.strip_prefix(brace) {
            output.push_str(brace);
            rest = after;
            continue;
        }
        let mut depth = 1;
        let end = after.find(|letter| {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            depth == 0
        });
        let Some(end) = end.filter(|_| brace == "{") else {
            return fail(format!("the format has a single `{brace}`"));
        };
        rest = &after[end + 1..];
        let (field, layout) = after[..end].split_once(':').unwrap_or((&after[..end], ""));
        let (path, conversion) = field.split_once('!').unwrap_or((field, ""));
        let mut value = find(path, call, next)?;
        if let Some(conversion) = conversion.chars().next() {
            value = converted(&value, conversion)?;
        }
        let layout = if can_nest {
            fill(layout, call, next, false)?
        } else {
            layout.to_owned()
        };
        output.push_str(&lay_out(&value, &layout)?);
        check_size(output.len())?;
    }
    Ok(output + rest)
}

fn lay_out(value: &Value, layout: &str) -> Result<String> {
    if layout.is_empty() {
        return Ok(print::text(value)?.into_owned());
    } else if let Some(moment) = value.downcast_object_ref::<super::clock::Moment>() {
        return moment.format(layout);
    } else if value.as_str().is_none() && object::float(value).is_none() {
        return unsupported(format_args!(
            "the format `{layout}` on a {}",
            print::type_name(value)
        ));
    } else if let (Some(layout), Some(number)) = (layout.strip_suffix('%'), object::float(value)) {
        if !layout.is_empty() && !layout.starts_with('.') {
            return unsupported("a width with the format `%`");
        }
        return Ok(lay_out(&(number * 100.0).into(), &format!("{layout}f"))? + "%");
    }
    field_of(FormatStyle::StrFormat, &format!("{{:{layout}}}"), value)
}

/// MiniJinja measures a string in bytes, so it lays out one byte in the place of each letter.
fn field_of(style: FormatStyle, field: &str, value: &Value) -> Result<String> {
    field
        .split(|letter: char| !letter.is_ascii_digit())
        .try_for_each(|width| check_size(width.parse().unwrap_or(0)))?;
    let Some(text) = value
        .as_str()
        .filter(|text| !text.is_ascii() && !field.ends_with('c'))
    else {
        return format(style, field, std::slice::from_ref(value));
    };
    let laid = format(style, field, &["\0".repeat(text.chars().count()).into()])?;
    let mut letters = text.chars();
    let restored = laid.chars().filter_map(|letter| {
        if letter == '\0' {
            letters.next()
        } else {
            Some(letter)
        }
    });
    Ok(restored.collect())
}

/// The value of a field such as `0`, `name.key` or `[1]`.
fn find(path: &str, call: &Call<'_>, next: &mut usize) -> Result {
    let mut steps = path
        .split(['.', '['])
        .map(|step| step.trim_end_matches(']'));
    let first = steps.next().unwrap_or_default();
    let index = if first.is_empty() {
        Some(std::mem::replace(next, *next + 1))
    } else {
        first.parse().ok()
    };
    let named = || {
        call.named
            .iter()
            .find(|(key, _)| key.as_str() == Some(first))
            .map(|(_, value)| value)
    };
    let Some(value) = index.map_or_else(named, |index| call.positional.get(index)) else {
        return fail(format!("the format has no value for `{{{path}}}`"));
    };
    steps.try_fold(value.clone(), |value, step| {
        value.get_item(
            &step
                .parse::<i64>()
                .map_or_else(|_| step.into(), Value::from),
        )
    })
}

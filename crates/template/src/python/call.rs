//! Python's way of passing arguments: each by position or by name.

use std::borrow::Cow;

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Error, ErrorKind, State, Value};

use super::{Result, fail, object, print};

/// Where undefined names are errors, fails on one, with the engine's own message.
pub(super) fn require_defined(state: &mut State, value: &Value) -> Result<()> {
    if value.is_undefined() {
        state.format(value.clone())?;
    }
    Ok(())
}

pub(super) type Arguments = Rest<ValueOrKwargs>;

pub(super) struct Call<'a> {
    pub name: &'a str,
    pub positional: &'a [Value],
    pub named: Vec<(Value, Value)>,
}

impl<'a> Call<'a> {
    pub fn new(name: &'a str, arguments: &'a [Value]) -> Self {
        let (positional, named) = match arguments.split_last() {
            Some((last, rest)) if last.is_kwargs() => {
                (rest, object::pairs(last).unwrap_or_default())
            }
            _ => (arguments, Vec::new()),
        };
        Self {
            name,
            positional,
            named,
        }
    }

    pub fn require_defined(&self, state: &mut State) -> Result<()> {
        let named = self.named.iter().map(|(_, value)| value);
        self.positional
            .iter()
            .chain(named)
            .try_for_each(|value| require_defined(state, value))
    }

    pub fn keyword(&self, name: &'static str) -> Argument<'_> {
        let found = self
            .named
            .iter()
            .find(|(key, _)| key.as_str() == Some(name));
        Argument {
            function: self.name,
            name,
            value: found.map(|(_, value)| value),
        }
    }

    /// One argument for each parameter. Any other argument is an error.
    pub fn bind<const COUNT: usize>(
        &self,
        names: [&'static str; COUNT],
    ) -> Result<[Argument<'_>; COUNT]> {
        if self.positional.len() > COUNT {
            return fail(format!("`{}` takes at most {COUNT} arguments", self.name));
        }
        let free = &names[self.positional.len()..];
        if let Some((key, _)) = self
            .named
            .iter()
            .find(|(key, _)| !key.as_str().is_some_and(|key| free.contains(&key)))
        {
            return super::unsupported(format_args!("the argument `{key}` of `{}`", self.name));
        }
        Ok(std::array::from_fn(|index| {
            let keyword = self.keyword(names[index]);
            Argument {
                value: self.positional.get(index).or(keyword.value),
                ..keyword
            }
        }))
    }

    /// The only argument.
    pub fn one(&self, name: &'static str) -> Result<Argument<'_>> {
        Ok(self.bind([name])?[0])
    }

    /// What a filter is applied to, which has to be a string.
    pub fn string<'v>(&self, subject: &'v Value) -> Result<&'v str> {
        let wrong = || {
            fail(format!(
                "`{}` takes a string, not a {}",
                self.name,
                print::type_name(subject)
            ))
        };
        subject.as_str().map_or_else(wrong, Ok)
    }

    pub fn unknown<T>(&self, subject: &Value) -> Result<T> {
        let message = format!(
            "`{}` on a {} does not exist or is not supported",
            self.name,
            print::type_name(subject)
        );
        Err(Error::new(ErrorKind::UnknownMethod, message))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Argument<'a> {
    function: &'a str,
    name: &'static str,
    pub value: Option<&'a Value>,
}

impl<'a> Argument<'a> {
    fn wrong<T>(self, problem: &str) -> Result<T> {
        fail(format!(
            "the argument `{}` of `{}` {problem}",
            self.name, self.function
        ))
    }

    pub fn required(self) -> Result<&'a Value> {
        self.value.map_or_else(|| self.wrong("is missing"), Ok)
    }

    /// The value, unless it is absent or `None`.
    pub fn given(self) -> Option<&'a Value> {
        self.value.filter(|value| !value.is_none())
    }

    pub fn string(self) -> Result<&'a str> {
        self.required()?
            .as_str()
            .map_or_else(|| self.wrong("must be a string"), Ok)
    }

    pub fn optional_string(self) -> Result<Option<&'a str>> {
        self.given().map(|_| self.string()).transpose()
    }

    pub fn string_or(self, default: &'a str) -> Result<&'a str> {
        Ok(self.optional_string()?.unwrap_or(default))
    }

    /// Any value, as it prints.
    pub fn text(self) -> Result<Cow<'a, str>> {
        print::text(self.required()?)
    }

    pub fn integer(self) -> Result<i64> {
        let number = object::integer(self.required()?).and_then(|number| number.try_into().ok());
        number.map_or_else(|| self.wrong("must be an integer"), Ok)
    }

    pub fn optional_integer(self) -> Result<Option<i64>> {
        self.given().map(|_| self.integer()).transpose()
    }

    pub fn integer_or(self, default: i64) -> Result<i64> {
        Ok(self.optional_integer()?.unwrap_or(default))
    }

    /// A count or a width, where a negative number means zero.
    pub fn size_or(self, default: i64) -> Result<usize> {
        let size = usize::try_from(self.integer_or(default)?).unwrap_or(0);
        super::check_size(size).map(|()| size)
    }

    pub fn size(self) -> Result<usize> {
        self.size_or(self.integer()?)
    }

    /// The most times to do something, where a negative number means no limit.
    pub fn limit(self) -> Result<usize> {
        Ok(usize::try_from(self.integer_or(-1)?).unwrap_or(usize::MAX))
    }

    pub fn flag(self, default: bool) -> bool {
        self.value.map_or(default, Value::is_true)
    }
}

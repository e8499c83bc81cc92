//! Keys that have a short and a long form. Serde's `untagged` would spoil their error messages.

use std::fmt;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::value::{BoolDeserializer, MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

/// A list or a boolean, or else a table.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(untagged, inline)]
pub(crate) enum ShortOrTable<S, T> {
    Short(S),
    Table(T),
}

impl<'de, S: Deserialize<'de>, T: Deserialize<'de>> Deserialize<'de> for ShortOrTable<S, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Forms(PhantomData))
    }
}

struct Forms<S, T>(PhantomData<(S, T)>);

impl<'de, S: Deserialize<'de>, T: Deserialize<'de>> Visitor<'de> for Forms<S, T> {
    type Value = ShortOrTable<S, T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_flag = S::deserialize(BoolDeserializer::<de::value::Error>::new(true)).is_ok();
        let short = if is_flag { "a boolean" } else { "a list" };
        write!(formatter, "{short} or a table")
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
        S::deserialize(BoolDeserializer::new(value)).map(ShortOrTable::Short)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        S::deserialize(SeqAccessDeserializer::new(items)).map(ShortOrTable::Short)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(entries)).map(ShortOrTable::Table)
    }
}

/// One piece of text, or a list of them.
#[derive(Clone, Debug, JsonSchema)]
pub(crate) struct Needles(#[schemars(with = "ShortOrTable<String, Vec<String>>")] pub Vec<String>);

impl<'de> Deserialize<'de> for Needles {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrMany)
    }
}

struct OneOrMany;

impl<'de> Visitor<'de> for OneOrMany {
    type Value = Needles;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string or a list of strings (quote a path that has a dot)")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Needles, E> {
        Ok(Needles(vec![text.to_owned()]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Needles, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Needles)
    }
}

//! `comfy-test.toml` as it is written, in every spelling. The doc comments are the editor schema's.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU32;
use std::ops::{Deref, Range};

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::json;

use crate::Lane;

/// A value with its place in the file.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct At<T>(toml::Spanned<T>);

impl<T> At<T> {
    pub fn span(&self) -> Range<usize> {
        self.0.span()
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.get_ref()
    }
}

impl<T: JsonSchema> JsonSchema for At<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// A string, a list of strings, or a table of exclusions.
#[derive(JsonSchema)]
#[serde(untagged)]
pub(super) enum Names {
    One(String),
    List(Vec<At<String>>),
    Except(Except),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Except {
    pub exclude: Vec<At<String>>,
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Forms;
        impl<'de> Visitor<'de> for Forms {
            type Value = Names;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a string in quotes, or a list of them")
            }

            fn visit_str<E>(self, text: &str) -> Result<Names, E> {
                Ok(Names::One(text.to_owned()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Names, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(Names::List)
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Names, A::Error> {
                Except::deserialize(MapAccessDeserializer::new(table)).map(Names::Except)
            }
        }
        deserializer.deserialize_any(Forms)
    }
}

/// Accepted, and reported as having no effect.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct Ignored(#[schemars(with = "serde_json::Value")] IgnoredAny);

/// How comfy-test tests a ComfyUI node pack.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "comfy-test.toml")]
pub(super) struct File {
    pub test: At<Test>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
#[schemars(transform = other_spellings)]
pub(super) struct Test {
    /// "all", or the levels to run. What they need is added.
    pub levels: Option<At<Names>>,
    /// "latest", or a tag, branch or full commit id of ComfyUI.
    pub comfyui_version: Option<At<String>>,
    /// "3.10" to "3.13". Of a list, the newest runs and the oldest is checked for syntax.
    pub python_version: Option<At<Names>>,
    /// "latest", "X.Y.Z", or the versions of torch/torchvision/torchaudio.
    pub torch_version: Option<At<String>>,
    /// More package indexes for the pack's requirements.
    pub extra_pip_indices: Option<At<Names>>,
    /// The browser's height in pixels.
    #[schemars(with = "Option<u32>")]
    pub res: Option<At<toml::Value>>,
    /// A Python file of the pack whose `run(ctx)` is called last, against the live server.
    pub custom: Option<At<String>>,
    pub name: Option<At<Ignored>>,
    pub timeout: Option<At<Ignored>>,
    pub publish: Option<At<Ignored>>,
    pub cpu_only: Option<At<Ignored>>,
    pub lanes: Option<At<Lanes>>,
    /// An older spelling of `[test.lanes]`.
    pub platforms: Option<At<Platforms>>,
    #[serde(alias = "workflow")]
    pub workflows: Option<Workflows>,
    /// Model files to download before workflows run.
    pub models: Option<Vec<Model>>,
    pub coverage: Option<Coverage>,
    pub javascript: Option<Javascript>,
    pub install: Option<Install>,
    pub lint: Option<Lint>,
    #[serde(alias = "linux-cpu", alias = "linux_cpu")]
    linux: Option<LaneTable>,
    #[serde(alias = "linux-cuda", alias = "linux_gpu")]
    linux_cuda: Option<LaneTable>,
    #[serde(alias = "windows-cpu", alias = "windows_cpu")]
    windows: Option<LaneTable>,
    #[serde(alias = "windows-cuda", alias = "windows_gpu")]
    windows_cuda: Option<LaneTable>,
    #[serde(
        alias = "windows-portable",
        alias = "windows-portable-cpu",
        alias = "windows_portable_cpu"
    )]
    windows_portable: Option<LaneTable>,
    #[serde(alias = "windows-portable-cuda", alias = "windows_portable_gpu")]
    windows_portable_cuda: Option<LaneTable>,
    #[serde(alias = "macos-cpu", alias = "macos_cpu")]
    macos: Option<LaneTable>,
    #[serde(alias = "macos-desktop")]
    macos_desktop: Option<LaneTable>,
    #[serde(alias = "windows-desktop")]
    windows_desktop: Option<LaneTable>,
    #[serde(alias = "windows-desktop-cuda", alias = "windows_desktop_gpu")]
    windows_desktop_cuda: Option<LaneTable>,
}

impl Test {
    /// In the order of [`Lane::ALL`].
    pub fn lane_tables(&self) -> [Option<&LaneTable>; Lane::ALL.len()] {
        [
            &self.linux,
            &self.linux_cuda,
            &self.windows,
            &self.windows_cuda,
            &self.windows_portable,
            &self.windows_portable_cuda,
            &self.macos,
            &self.macos_desktop,
            &self.windows_desktop,
            &self.windows_desktop_cuda,
        ]
        .map(Option::as_ref)
    }
}

/// Serde's aliases do not reach the schema by themselves.
fn other_spellings(schema: &mut Schema) {
    let Some(properties) = schema.get_mut("properties") else {
        return;
    };
    properties["workflow"] = properties["workflows"].clone();
    for lane in Lane::ALL {
        for spelling in lane.spellings() {
            properties[spelling] = properties[lane.key()].clone();
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with the key `lanes`")]
pub(super) struct Lanes {
    /// The lanes that CI runs.
    pub lanes: Vec<At<String>>,
}

/// `platforms = [...]`, or `true` or `false` for each lane.
#[derive(Default, JsonSchema)]
#[schemars(extend("additionalProperties" = json!({"type": "boolean"})))]
pub(super) struct Platforms {
    pub platforms: Option<Vec<At<String>>>,
    #[schemars(skip)]
    pub switches: Vec<(At<String>, bool)>,
}

impl<'de> Deserialize<'de> for Platforms {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Table;
        impl<'de> Visitor<'de> for Table {
            type Value = Platforms;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a table with the key `platforms`")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Platforms, A::Error> {
                let mut read = Platforms::default();
                while let Some(key) = table.next_key::<At<String>>()? {
                    if matches!(key.as_str(), "platforms" | "lanes") {
                        read.platforms
                            .get_or_insert_default()
                            .extend(table.next_value::<Vec<_>>()?);
                    } else if let toml::Value::Boolean(enabled) = table.next_value()? {
                        read.switches.push((key, enabled));
                    } else if Lane::find(&key).is_some() {
                        return Err(serde::de::Error::custom(format!(
                            "`{}` is neither true nor false",
                            *key
                        )));
                    } else {
                        return Err(serde::de::Error::unknown_field(&key, &["platforms"]));
                    }
                }
                Ok(read)
            }
        }
        deserializer.deserialize_map(Table)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct LaneTable {
    /// Whether CI runs this lane; by default, whether it is listed.
    pub enabled: Option<bool>,
    /// The level that replaces `static_capture`, `validation`, `execution_light` and `execution` here.
    pub terminal: Option<At<String>>,
    /// Takes the execution levels out of this lane's plan.
    pub skip_workflow: Option<bool>,
    pub comfyui_portable_version: Option<At<Ignored>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct Workflows {
    /// What CPU lanes execute: "all", a list of names, or `{ exclude = [...] }`.
    pub cpu: Option<At<Names>>,
    /// What CUDA lanes execute: "all", a list of names, or `{ exclude = [...] }`.
    pub cuda: Option<At<Names>>,
    /// An older name of `cuda`.
    pub gpu: Option<At<Names>>,
    /// Seconds that one workflow may take.
    #[schemars(with = "Option<NonZeroU32>")]
    pub timeout: Option<At<toml::Value>>,
    /// The workflows whose outputs are compared with recorded ones: "all" or a list of names.
    pub snapshot: Option<At<Names>>,
    /// How far a channel of a pixel, from 0 to 255, may be from the recorded image.
    #[schemars(with = "Option<u8>")]
    pub tolerance: Option<At<toml::Value>>,
    /// A folder of the pack whose files are ComfyUI's input files.
    pub inputs: Option<At<String>>,
    /// Deprecated: the only workflows that the pack has.
    pub run: Option<At<Names>>,
    /// Deprecated: workflow files, for a pack with no workflow folder.
    #[serde(alias = "file")]
    pub files: Option<At<Names>>,
    pub rocm: Option<At<Ignored>>,
    pub screenshot: Option<At<Ignored>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `url`, `sha256` and `path`"
)]
pub(super) struct Model {
    /// An HTTP or HTTPS address.
    pub url: At<String>,
    /// The file's checksum, 64 hexadecimal digits.
    pub sha256: At<String>,
    /// Where it goes in ComfyUI's models folder, such as "vae/small.safetensors".
    pub path: At<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct Coverage {
    /// Values that some workflow must give an input: `{ NodeId = { input = ["value"] } }`.
    pub inputs: Option<IndexMap<String, ValuesByInput>>,
}

type ValuesByInput = IndexMap<String, At<Vec<String>>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct Javascript {
    /// More prefixes that the pack's names in the browser may start with.
    pub namespaces: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct Install {
    /// Packages of ComfyUI whose version the pack's requirements may change.
    pub accept: Option<Vec<At<String>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct Lint {
    /// Rules that are not reported.
    pub allow: Option<Vec<At<String>>>,
    /// Rules whose warnings are errors.
    pub deny: Option<Vec<At<String>>>,
}

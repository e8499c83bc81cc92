//! The one table of lanes: a system, a compute backend and a way to install ComfyUI.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Linux,
    Macos,
    Windows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Cpu,
    Cuda,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Server,
    Portable,
    Desktop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub id: &'static str,
    pub os: Os,
    pub backend: Backend,
    pub method: Method,
    pub label: &'static str,
}

const fn lane(
    id: &'static str,
    os: Os,
    backend: Backend,
    method: Method,
    label: &'static str,
) -> Lane {
    Lane {
        id,
        os,
        backend,
        method,
        label,
    }
}

impl Lane {
    #[rustfmt::skip]
    pub const ALL: [Self; 10] = [
        lane("linux-cpu", Os::Linux, Backend::Cpu, Method::Server, "Linux CPU"),
        lane("linux-cuda", Os::Linux, Backend::Cuda, Method::Server, "Linux CUDA"),
        lane("windows-cpu", Os::Windows, Backend::Cpu, Method::Server, "Windows CPU"),
        lane("windows-cuda", Os::Windows, Backend::Cuda, Method::Server, "Windows CUDA"),
        lane("windows-portable-cpu", Os::Windows, Backend::Cpu, Method::Portable, "Windows Portable CPU"),
        lane("windows-portable-cuda", Os::Windows, Backend::Cuda, Method::Portable, "Windows Portable CUDA"),
        lane("macos-cpu", Os::Macos, Backend::Cpu, Method::Server, "macOS CPU"),
        lane("macos-desktop", Os::Macos, Backend::Cpu, Method::Desktop, "macOS Desktop"),
        lane("windows-desktop", Os::Windows, Backend::Cpu, Method::Desktop, "Windows Desktop"),
        lane("windows-desktop-cuda", Os::Windows, Backend::Cuda, Method::Desktop, "Windows Desktop CUDA"),
    ];

    /// The name of its table in the config.
    pub fn key(&self) -> String {
        self.id.trim_end_matches("-cpu").replace('-', "_")
    }

    /// Its id and key, each with `-` and with `_`.
    pub(crate) fn spellings(&self) -> [String; 4] {
        [
            self.id.to_owned(),
            self.key(),
            self.id.replace('-', "_"),
            self.key().replace('_', "-"),
        ]
    }

    pub fn find(name: &str) -> Option<Self> {
        let name = name.replace('_', "-");
        Self::ALL
            .into_iter()
            .find(|lane| lane.spellings().contains(&name))
    }

    /// The lane of this machine's system, if there is one for the backend and method.
    pub fn on_host(backend: Backend, method: Method) -> Option<Self> {
        let os = match std::env::consts::OS {
            "linux" => Os::Linux,
            "macos" => Os::Macos,
            "windows" => Os::Windows,
            _ => return None,
        };
        Self::ALL
            .into_iter()
            .find(|lane| (lane.os, lane.backend, lane.method) == (os, backend, method))
    }

    /// The label of its GitHub Actions runner. No hosted one has a GPU, Desktop or Portable, so
    /// those lanes ask for a runner that is labelled with their id.
    pub(crate) fn runner(&self) -> &'static str {
        match (self.os, self.backend, self.method) {
            (Os::Linux, Backend::Cpu, Method::Server) => "ubuntu-latest",
            (Os::Macos, Backend::Cpu, Method::Server) => "macos-latest",
            (Os::Windows, Backend::Cpu, Method::Server) => "windows-latest",
            _ => self.id,
        }
    }

    /// The flags of `run` that name this lane among those of its system.
    pub(crate) fn flags(&self) -> String {
        let flags = [
            (self.backend == Backend::Cuda, "--cuda"),
            (self.method == Method::Portable, "--portable"),
            (self.method == Method::Desktop, "--desktop"),
        ];
        flags
            .into_iter()
            .filter_map(|(applies, flag)| applies.then_some(flag))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.id)
    }
}

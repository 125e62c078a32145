//! A make-believe machine, with a wall clock and a view of the network of its own.

use std::{
    env,
    net::SocketAddr,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use tempfile::NamedTempFile;

use crate::Proxy;

/// The layout of `struct host` in `host.c`.
const DETOURS_AT: u64 = 8;
const FILE_BYTES: u64 = DETOURS_AT + 2 * 65536;

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = env::current_exe().expect("find the test executable").with_extension("host.so");
    let folder = library.parent().expect("a folder");
    // Another run of this test may have the library loaded.
    let fresh = NamedTempFile::new_in(folder).expect("create a file").into_temp_path();
    let compiled = Command::new("cc")
        .args(["-shared", "-fPIC", "-O1", "-Wall", "-Wextra", "-Werror", "-o"])
        .args([&fresh, Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/host.c"))])
        .status();
    assert!(compiled.expect("run cc").success(), "host.c needs Linux with glibc");
    fresh.persist(&library).expect("move the library into place");
    library
});

/// Changes what the processes that run on it see, at once. Nothing else is affected.
///
/// Sentinels and cluster nodes tell their clients real addresses, so a proxy named in a URL could
/// not cut those off.
#[derive(Debug)]
pub struct Host {
    file: NamedTempFile,
}

impl Default for Host {
    fn default() -> Self {
        let file = NamedTempFile::with_prefix("soloist-host-").expect("create a file");
        file.as_file().set_len(FILE_BYTES).expect("size a file");
        Self { file }
    }
}

impl Host {
    /// The variables that put a process on this host.
    pub fn env(&self) -> [(&'static str, PathBuf); 2] {
        [("LD_PRELOAD", LIBRARY.clone()), ("TEST_HOST_FILE", self.file.path().into())]
    }

    /// Steps the wall clock, back if `seconds` is negative.
    pub fn step_clock(&self, seconds: i64) {
        let mut ahead = [0; 8];
        self.file.as_file().read_exact_at(&mut ahead, 0).expect("read a host's clock");
        self.write(0, &(i64::from_ne_bytes(ahead) + seconds).to_ne_bytes());
    }

    /// From now on, new connections from this host to `target` go through the proxy returned.
    #[must_use = "dropping the proxy cuts the route"]
    pub fn route(&self, target: SocketAddr) -> Proxy {
        let proxy = Proxy::start(target);
        self.write(DETOURS_AT + 2 * u64::from(target.port()), &proxy.addr().port().to_ne_bytes());
        proxy
    }

    fn write(&self, at: u64, bytes: &[u8]) {
        self.file.as_file().write_all_at(bytes, at).expect("change a host");
    }
}

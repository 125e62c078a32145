//! Loopback ports that no other test will take.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    ops::Range,
};

use tokio::net::TcpSocket;

/// Below the ephemeral range, so that the kernel gives none away while its server is restarting.
const CANDIDATES: Range<u16> = 20_000..32_000;

/// A free TCP port on loopback, reserved until this is dropped. Nothing listens on it yet.
#[derive(Debug)]
pub struct Port {
    addr: SocketAddr,
    /// The UDP port of the same number is the claim: every process sees it, and it dies with ours.
    _claim: UdpSocket,
}

impl Port {
    /// Reserves a port.
    pub fn reserve() -> Self {
        (0..1000).find_map(|_| Self::claim(fastrand::u16(CANDIDATES))).expect("find a free port")
    }

    fn claim(number: u16) -> Option<Self> {
        let addr = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let claim = UdpSocket::bind(addr).ok()?;
        let probe = TcpSocket::new_v4().ok()?;
        probe.set_reuseaddr(true).ok()?;
        probe.bind(addr).ok()?;
        Some(Self { addr, _claim: claim })
    }

    /// `127.0.0.1:PORT`.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }
}

/// The number alone.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.addr.port().fmt(f)
    }
}

//! A network that fails on demand.

use std::{
    future::{pending, poll_fn},
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    task::{Poll, Waker},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpSocket, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::{mpsc, watch},
    task::{JoinHandle, JoinSet},
    time::{Instant, sleep_until},
};

use crate::{BACKGROUND, Port};

/// A TCP proxy. Each fault takes effect at once, and replaces the one before.
#[derive(Debug)]
pub struct Proxy {
    port: Port,
    door: Arc<Mutex<Door>>,
    rules: watch::Sender<Rules>,
    task: JoinHandle<()>,
}

/// The listener, which [`Proxy::refuse`] takes away from under the accepting task.
#[derive(Debug, Default)]
struct Door {
    listener: Option<TcpListener>,
    waiting: Option<Waker>,
}

/// Connections are numbered from 0 as they are accepted.
#[derive(Clone, Copy, Debug)]
struct Rules {
    target: SocketAddr,
    flow: Flow,
    accepted: usize,
    cut_below: usize,
    silent_below: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flow {
    Delayed(Duration),
    Silent,
    RequestsOnly,
}

const PASS: Flow = Flow::Delayed(Duration::ZERO);

impl Proxy {
    /// Starts passing connections on to `target`.
    pub fn start(target: SocketAddr) -> Self {
        let rules = Rules { target, flow: PASS, accepted: 0, cut_below: 0, silent_below: 0 };
        let (rules, door) = (watch::Sender::new(rules), Arc::default());
        let task = BACKGROUND.spawn(accept(Arc::clone(&door), rules.clone()));
        let proxy = Self { port: Port::reserve(), door, rules, task };
        proxy.pass();
        proxy
    }

    /// Where to connect.
    pub fn addr(&self) -> SocketAddr {
        self.port.addr()
    }

    /// `http://127.0.0.1:PORT`, for a proxy in front of a coordinator.
    pub fn url(&self) -> String {
        format!("http://{}", self.addr())
    }

    /// How many connections it has accepted so far.
    pub fn accepted(&self) -> usize {
        self.rules.borrow().accepted
    }

    /// Heals the network. What [`silence`](Self::silence) held back arrives late, as over TCP.
    pub fn pass(&self) {
        self.set(PASS);
    }

    /// Delays all data by `latency`, in each direction.
    pub fn delay(&self, latency: Duration) {
        self.set(Flow::Delayed(latency));
    }

    /// Holds back everything, on new connections too, and closes nothing.
    pub fn silence(&self) {
        self.set(Flow::Silent);
    }

    /// Silences the open connections for good, as a NAT that forgot them would. New ones pass.
    pub fn silence_existing(&self) {
        self.rules.send_modify(|rules| rules.silent_below = rules.accepted);
        self.pass();
    }

    /// Passes requests and discards replies. A connection that lost data is cut when this ends.
    pub fn drop_replies(&self) {
        self.set(Flow::RequestsOnly);
    }

    /// Closes the open connections, once. A fault in force goes on for new ones.
    pub fn cut(&self) {
        self.rules.send_modify(|rules| rules.cut_below = rules.accepted);
    }

    /// Closes the open connections and refuses new ones, as if the target were down.
    pub fn refuse(&self) {
        lock(&self.door).listener = None;
        self.cut();
    }

    /// Sends new connections to another address.
    pub fn retarget(&self, target: SocketAddr) {
        self.rules.send_modify(|rules| rules.target = target);
    }

    fn set(&self, flow: Flow) {
        self.rules.send_modify(|rules| rules.flow = flow);
        let mut door = lock(&self.door);
        if door.listener.is_none() {
            door.listener = Some(listen(self.addr()).expect("listen on a reserved port"));
            door.waiting.take().into_iter().for_each(Waker::wake);
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.refuse();
        self.task.abort();
    }
}

/// A listener that accepts connections and never speaks.
#[derive(Debug)]
pub struct Mute {
    proxy: Proxy,
    _nowhere: Port,
}

impl Mute {
    /// Starts listening.
    pub fn start() -> Self {
        let nowhere = Port::reserve();
        let proxy = Proxy::start(nowhere.addr());
        proxy.silence();
        Self { proxy, _nowhere: nowhere }
    }

    /// Where to connect.
    pub fn addr(&self) -> SocketAddr {
        self.proxy.addr()
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        self.proxy.url()
    }
}

fn lock(door: &Mutex<Door>) -> MutexGuard<'_, Door> {
    door.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn listen(addr: SocketAddr) -> io::Result<TcpListener> {
    let _runtime = BACKGROUND.enter();
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(addr)?;
    socket.listen(1024)
}

async fn accept(door: Arc<Mutex<Door>>, rules: watch::Sender<Rules>) {
    let mut links = JoinSet::new();
    loop {
        let accepted = poll_fn(|cx| {
            let mut door = lock(&door);
            door.waiting = Some(cx.waker().clone());
            let Some(listener) = &door.listener else { return Poll::Pending };
            // Numbered under the lock, so that `refuse` misses no connection.
            listener.poll_accept(cx).map_ok(|(client, _)| {
                let number = rules.borrow().accepted;
                rules.send_modify(|rules| rules.accepted += 1);
                (client, Link { number, rules: rules.subscribe() })
            })
        });
        if let Ok((client, link)) = accepted.await {
            links.spawn(link.serve(client));
        }
        while links.try_join_next().is_some() {}
    }
}

/// One connection's view of the rules.
struct Link {
    number: usize,
    rules: watch::Receiver<Rules>,
}

impl Link {
    async fn serve(self, mut client: TcpStream) {
        tokio::select! {
            biased;
            _ = self.until(|rules| self.number < rules.cut_below) => {}
            _ = self.relay(&mut client) => {}
        }
    }

    async fn until(&self, condition: impl Fn(&Rules) -> bool) -> Rules {
        let found = self.rules.clone().wait_for(condition).await.map(|rules| *rules);
        match found {
            Ok(rules) => rules,
            Err(_proxy_dropped) => pending().await,
        }
    }

    async fn audible(&self) -> Rules {
        self.until(|rules| {
            rules.flow != Flow::Silent && self.number >= rules.silent_below.max(rules.cut_below)
        })
        .await
    }

    async fn relay(&self, client: &mut TcpStream) -> io::Result<()> {
        let mut server = TcpStream::connect(self.audible().await.target).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        let requests = self.pump(from_client, to_server, false);
        let replies = self.pump(from_server, to_client, true);
        tokio::try_join!(requests, replies).map(drop)
    }

    /// Reads ahead of the writes, so that a delay adds latency and does not limit throughput.
    async fn pump(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        carries_replies: bool,
    ) -> io::Result<()> {
        let (queue, mut queued) = mpsc::channel(1024);
        let read = async move {
            let mut buffer = vec![0; 64 * 1024];
            // A reset counts as the end, which is then held back like data.
            while let Ok(length @ 1..) = from.read(&mut buffer).await {
                let _ = queue.send((Instant::now(), buffer[..length].to_vec())).await;
            }
            Ok(())
        };
        let write = async {
            loop {
                let chunk = queued.recv().await;
                let flow = self.audible().await.flow;
                if carries_replies && flow == Flow::RequestsOnly {
                    self.until(|rules| matches!(rules.flow, Flow::Delayed(_))).await;
                    return Err(io::ErrorKind::ConnectionAborted.into());
                }
                let Some((arrival, bytes)) = chunk else { return to.shutdown().await };
                if let Flow::Delayed(latency) = flow
                    && !latency.is_zero()
                {
                    sleep_until(arrival + latency).await;
                }
                to.write_all(&bytes).await?;
            }
        };
        tokio::try_join!(read, write).map(drop)
    }
}

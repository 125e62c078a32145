use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use soloist::{Call, Client, Hooks, Reason, Run, testing::FakeCoordinator};
use tracing::{Level, instrument::WithSubscriber};

#[derive(Clone, Default)]
struct Transcript(Arc<Mutex<String>>);

impl Transcript {
    fn push(&self, text: &str) {
        self.0.lock().unwrap().push_str(text);
    }

    fn text(&self) -> String {
        self.0.lock().unwrap().clone()
    }
}

impl Hooks for Transcript {
    fn before(&self, call: &Call<'_>) {
        self.push(&format!("before {:?} {}/{}\n", call.kind, call.namespace, call.name));
    }

    fn after(&self, call: &Call<'_>, run: &Run<(), String>) {
        self.push(&format!("after {}: {:?}\n", call.name, run.outcome));
    }
}

impl io::Write for Transcript {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(&String::from_utf8_lossy(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn hooks_hear_of_every_attempt_once() {
    let (fake, heard) = (FakeCoordinator::new(), Transcript::default());
    let client = fake.client_from(Client::builder().namespace("shop").hooks(heard.clone()));
    let job = client.job("a").attempts(2).retry_delay(Duration::ZERO);
    let _ = job.run(async |lease| if lease.attempt() == 1 { Err("no disk") } else { Ok(1) }).await;
    drop(client.lock("b").acquire().await);
    fake.unavailable("b");
    drop(client.lock("b").acquire().await);
    assert_eq!(
        heard.text(),
        r#"before Job shop/a
after a: Failed("no disk")
after a: Ran(())
before Lock shop/b
after b: Ran(())
before Lock shop/b
after b: Unavailable(Unavailable { message: "the test scripted an outage" })
"#
    );
}

#[tokio::test]
async fn the_default_hooks_log_jobs_but_not_locks_at_info_and_keep_text_on_one_line() {
    let (fake, log) = (FakeCoordinator::new(), Transcript::default());
    let client = fake.client();
    fake.refuse("report", Reason::Held);
    let work = async {
        let _ = client.job("report").run(async |_| ()).await;
        let _ = client.job("report").run(async |_| Err::<(), _>("no\ndisk")).await;
        client.lock("order").acquire().await.unwrap().release().await.unwrap();
    };
    // While there is only one subscriber, tracing asks whichever thread first reaches a log line
    // whether it matters, and that may be another test's.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_ansi(false).with_max_level(Level::INFO);
    work.with_subscriber(subscriber.with_writer(move || writer.clone()).finish()).await;

    let log = log.text();
    let [skipped, failed] = log.lines().collect::<Vec<_>>()[..] else { panic!("{log}") };
    assert!(skipped.contains(r#"INFO soloist: skipped name="report" why="the test"#), "{log}");
    assert!(failed.contains(r#"ERROR soloist: failed name="report" why="no\ndisk""#), "{log}");
}

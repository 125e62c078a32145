#![deny(unused_must_use)]

#[soloist::job]
fn once() {}

#[soloist::job(schedule = "@daily")]
fn recurring() {}

fn main() {
    once();
    recurring();
}

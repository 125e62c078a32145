struct Service;

impl Service {
    #[soloist::job(schedule = "@daily")]
    async fn borrowed(&self) {}
}

#[soloist::job]
fn two_leases(_a: soloist::Lease, _b: soloist::Lease) {}

#[soloist::job]
struct NotAFunction;

fn main() {}

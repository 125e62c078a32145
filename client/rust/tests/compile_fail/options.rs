#[soloist::job(schedule = "0 25 * * *")]
async fn bad_hour() {}

#[soloist::job(schedule = "0 0 31 2 *")]
async fn never() {}

#[soloist::job(schedule = "0 2 * * *", time_zone = "Europe/Atlantis")]
async fn bad_zone() {}

#[soloist::job(timeout = "5 parsecs")]
async fn bad_duration() {}

#[soloist::job(timeout = 300)]
async fn unquoted_duration() {}

#[soloist::job(ttl = "2d")]
async fn long_ttl() {}

#[soloist::job(attempts = 0)]
async fn no_attempts() {}

#[soloist::job(cron = "@daily")]
async fn unknown() {}

#[soloist::job(ttl = "5s", ttl = "6s")]
async fn twice() {}

#[soloist::job(catch_up = "1h")]
async fn lonely() {}

#[soloist::job(timeout = "1h", no_timeout)]
async fn clash() {}

fn main() {}

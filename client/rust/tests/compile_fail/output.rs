struct Report;

#[soloist::job]
async fn unclear() -> Report {
//                    ^ Soloist cannot tell whether a `Report` means success
    Report
}

fn main() {}

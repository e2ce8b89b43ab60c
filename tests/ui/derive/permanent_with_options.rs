use retry_core::Transient;

#[derive(Transient)]
enum Error {
    #[permanent(when = true)]
    Busy,
}

fn main() {
    let _ = <Error as Transient>::classify;
}

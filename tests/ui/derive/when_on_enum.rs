use retry_core::Transient;

#[derive(Transient)]
#[transient(when = true)]
enum Error {
    Busy,
}

fn main() {
    let _ = <Error as Transient>::classify;
}

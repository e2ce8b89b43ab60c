use retry_core::Transient;

#[derive(Transient)]
enum Error {
    #[transient(after = *_0)]
    Busy(u64),
}

fn main() {
    let _ = <Error as Transient>::classify;
}

use retry_core::Transient;

#[derive(Transient)]
enum Error {
    #[transient(when = *_0)]
    Status(u16),
}

fn main() {
    let _ = <Error as Transient>::classify;
}

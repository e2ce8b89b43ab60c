use retry_core::Transient;

fn code(status: &u16) -> u16 {
    *status
}

#[derive(Transient)]
enum Error {
    #[transient(with = code)]
    Status(u16),
}

fn main() {
    let _ = <Error as Transient>::classify;
}

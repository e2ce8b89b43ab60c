use retry_core::Transient;

#[derive(Transient)]
#[transient(explicit)]
enum Error {
    #[transient]
    Busy,
    Invalid,
}

fn main() {
    let _ = <Error as Transient>::classify;
}

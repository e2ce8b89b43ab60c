use retry_core::Transient;

#[derive(Transient)]
#[transient(explicit, uncertain)]
enum Error {
    #[transient]
    Busy,
}

fn main() {
    let _ = <Error as Transient>::classify;
}

use retry_core::Transient;

#[derive(Transient)]
#[transient(explicit)]
struct Error;

fn main() {
    let _ = <Error as Transient>::classify;
}

use retry_core::Transient;

#[derive(Transient)]
struct Error;

fn main() {
    let _ = <Error as Transient>::classify;
}

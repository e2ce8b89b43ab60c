use retry_core::Transient;

#[derive(Transient)]
union Error {
    code: u8,
}

fn main() {
    let _ = <Error as Transient>::classify;
}

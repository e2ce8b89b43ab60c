//! Each annotation of `#[derive(Transient)]`, and each shape of type.

use std::io;
use std::marker::PhantomData;
use std::time::Duration;

use retry_core::Class::{Permanent, RateLimited, Uncertain};
use retry_core::{Class, Transient, Verdict};

use crate::support::Fault;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_mins(1);

fn hinted() -> Verdict {
    Verdict::new(RateLimited).with_retry_after(SECOND).with_http_status(429)
}

fn by_text(text: &str) -> (Class, Option<Duration>) {
    if text == "slow" { (RateLimited, Some(SECOND)) } else { (Permanent, None) }
}

#[derive(Debug, thiserror::Error, Transient)]
#[error("failed")]
enum Api {
    Unmarked,
    #[permanent]
    Invalid,
    #[transient]
    Busy,
    #[transient(rate_limited)]
    Limited,
    #[transient(uncertain)]
    Lost,
    #[transient(when = *_0 >= 500)]
    Status(u16),
    #[transient(uncertain, when = *code == 504, after = *wait)]
    Gateway {
        code: u16,
        wait: Option<Duration>,
    },
    #[transient(after = _1)]
    Later(u8, Duration),
    #[error(transparent)]
    #[transient(transparent)]
    Io(#[from] io::Error),
    #[transient(transparent)]
    Inner {
        verdict: Verdict,
    },
    Pair(u8, #[transient(transparent)] Verdict),
    #[transient(with = by_text)]
    Text(String),
    Closure {
        id: u8,
        #[transient(with = |id: &u8| *id > 1)]
        other: u8,
    },
    #[transient(when = *_0, after = *_1)]
    Combined(bool, Option<Duration>, #[transient(transparent)] Verdict),
}

#[test]
fn each_annotation_gives_its_class_and_hint() {
    for (error, class, hint) in [
        (Api::Unmarked, Permanent, None),
        (Api::Invalid, Permanent, None),
        (Api::Busy, Class::Transient, None),
        (Api::Limited, RateLimited, None),
        (Api::Lost, Uncertain, None),
        (Api::Status(503), Class::Transient, None),
        (Api::Status(404), Permanent, None),
        (Api::Gateway { code: 504, wait: Some(SECOND) }, Uncertain, Some(SECOND)),
        (Api::Gateway { code: 400, wait: None }, Permanent, None),
        (Api::Later(0, MINUTE), Class::Transient, Some(MINUTE)),
        (io::Error::from(io::ErrorKind::BrokenPipe).into(), Uncertain, None),
        (Api::Inner { verdict: hinted() }, RateLimited, Some(SECOND)),
        (Api::Pair(0, hinted()), RateLimited, Some(SECOND)),
        (Api::Text("slow".into()), RateLimited, Some(SECOND)),
        (Api::Text("bad".into()), Permanent, None),
        (Api::Closure { id: 0, other: 2 }, Class::Transient, None),
        (Api::Combined(true, None, hinted()), RateLimited, Some(SECOND)),
        (Api::Combined(false, Some(MINUTE), hinted()), Permanent, Some(MINUTE)),
    ] {
        assert_eq!((error.classify(), error.retry_after()), (class, hint), "{error:?}");
        assert_eq!(error.is_transient(), class != Permanent, "{error:?}");
        let name = format!("{error:?}");
        assert_eq!(error.category(), name.split(['(', ' ']).next());
    }
}

#[test]
fn the_http_status_comes_from_the_deciding_field() {
    assert_eq!(Api::Pair(0, hinted()).http_status(), Some(429));
    assert_eq!(Api::Status(503).http_status(), None);
}

#[test]
fn an_enum_gives_unmarked_variants_a_default() {
    #[derive(Transient)]
    #[transient(uncertain)]
    enum Link {
        Lost,
        #[permanent]
        Refused,
    }
    #[derive(Transient)]
    #[permanent]
    enum Never {
        Invalid,
    }
    #[derive(Transient)]
    #[transient(explicit)]
    enum Explicit {
        #[transient]
        Busy,
        Inner(#[transient(transparent)] Class),
    }
    assert_eq!([Link::Lost.classify(), Link::Refused.classify()], [Uncertain, Permanent]);
    assert_eq!(Never::Invalid.classify(), Permanent);
    assert_eq!(Explicit::Busy.classify(), Class::Transient);
    assert_eq!(Explicit::Inner(Uncertain).classify(), Uncertain);
}

#[test]
fn structs_take_the_same_annotations() {
    #[derive(Transient)]
    #[transient(uncertain)]
    struct Unit;

    #[derive(Transient)]
    #[transient(transparent)]
    struct Wrapper(Verdict);

    #[derive(Transient)]
    #[transient(rate_limited, when = self.status == 429, after = *wait)]
    struct Named {
        status: u16,
        wait: Duration,
    }
    #[derive(Transient)]
    struct Marked(PhantomData<u8>, #[transient(with = by_text)] String);

    assert_eq!(Verdict::of(&Unit), Verdict::new(Uncertain).with_category("Unit"));
    assert_eq!(Verdict::of(&Wrapper(hinted())), hinted().with_category("Wrapper"));
    let named = Named { status: 429, wait: MINUTE };
    assert_eq!((named.classify(), named.retry_after()), (RateLimited, Some(MINUTE)));
    assert_eq!(Marked(PhantomData, "slow".into()).classify(), RateLimited);
}

#[test]
fn only_what_is_delegated_to_is_bounded() {
    trait Service {
        type Error;
    }
    struct NotTransient;

    impl Service for NotTransient {
        type Error = Fault;
    }

    #[derive(Transient)]
    enum Error<'a, S: Service, T = NotTransient, const N: usize = 1>
    where
        T: 'a,
    {
        #[transient(transparent)]
        Service(S::Error),
        #[transient(when = _0.len() == N)]
        Payload(&'a [T]),
        #[transient(transparent)]
        Own(Box<Self>),
        #[transient(transparent)]
        Named(Box<Error<'a, S, T, N>>),
    }
    let inner = Error::<NotTransient>::Service(Fault::Busy);
    assert_eq!(Error::Own(Error::Named(inner.into()).into()).classify(), Class::Transient);
    assert_eq!(Error::<NotTransient>::Payload(&[]).classify(), Permanent);
}

#[test]
fn a_type_parameter_can_be_the_transparent_field() {
    #[derive(Transient)]
    enum Error<A, B> {
        #[transient(transparent)]
        Bare(A),
        #[transient(transparent)]
        Boxed(Box<B>),
    }
    assert_eq!(Error::<_, Class>::Bare(Uncertain).classify(), Uncertain);
    assert_eq!(Error::<Class, _>::Boxed(Box::new(RateLimited)).classify(), RateLimited);
}

#[test]
fn unusual_shapes_give_no_warning() {
    #[derive(Transient)]
    enum Empty {}

    #[derive(Transient)]
    enum Odd {
        #[cfg(any())]
        #[transient]
        Absent(Missing),
        #[deprecated]
        #[transient]
        Old,
        #[transient(when = *r#type > 0)]
        r#Raw { r#type: u8, _unused: u8 },
    }
    #[expect(deprecated, reason = "only the user's own use warns")]
    let old = Odd::Old;
    assert!(old.is_transient());
    assert_eq!(Odd::Raw { r#type: 1, _unused: 0 }.category(), Some("Raw"));
    assert_eq!(None::<Empty>.map(|empty| empty.classify()), None);
}

#[test]
fn a_possible_effect_is_forwarded_and_stops_an_enclosing_retry() {
    use retry_core::{Verdict, retry_block};

    #[derive(Transient)]
    enum Failure {
        #[transient(transparent)]
        Inner(Box<Verdict>),
        #[transient(uncertain)]
        Lost,
        Invalid,
    }

    let reply = |effect| {
        Failure::Inner(Box::new(Verdict::new(Class::Permanent).with_possible_effect(effect)))
    };
    for (failure, may_have_applied) in [
        (reply(true), true),
        (reply(false), false),
        (Failure::Lost, true),
        (Failure::Invalid, false),
    ] {
        assert_eq!(failure.may_have_applied(), may_have_applied);
        let mut writes = 0;
        let result: Result<(), _> = retry_block!(base_ms = 0, {
            writes += 1;
            retry_block!({ Err(&failure) }).map_err(|_| Class::Transient)
        });
        assert_eq!((result, writes), (Err(Class::Transient), if may_have_applied { 1 } else { 3 }));
    }
}

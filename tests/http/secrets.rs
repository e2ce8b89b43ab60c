//! What an error shows.

use retry_core::http::{self, send};

use crate::server::*;

#[tokio::test]
async fn no_error_shows_the_url_a_header_or_a_body() {
    let (_port, closed) = reserve_closed_port();
    let mut urls = vec![closed, "http://nowhere.invalid".into(), "ftp://127.0.0.1".into()];
    for reply in [
        create_reply(500, "set-cookie: SECRET\r\n", "SECRET"),
        Reply::Raw("HTTP/1.1 400 SECRET\r\n\r\n".into()),
        create_lost_reply(),
        Reply::Raw(TRUNCATED_RESPONSE.into()),
        create_redirect_reply(307, "/?SECRET"),
        create_redirect_reply(307, "ftp://127.0.0.1/SECRET"),
    ] {
        urls.push(Server::start([reply]).await.url);
    }
    for url in urls {
        let url = url.replace("://", "://SECRET:SECRET@") + "/SECRET?SECRET#SECRET";
        let request = create_client().post(url).bearer_auth("SECRET").body("SECRET");
        let error = fetch_text(request).await.unwrap_err();
        let own = format!("{error} {error:?} {:?}", error.response());
        let shown = format!("{own} {:?}", anyhow::Error::new(error));
        assert!(!shown.contains("SECRET"), "{shown}");
    }
}

#[tokio::test]
async fn a_decoding_error_shows_the_position_and_no_value() {
    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    #[expect(dead_code, reason = "decoding always fails")]
    struct Session {
        id: u8,
        role: Option<Role>,
    }

    #[derive(Debug, serde::Deserialize)]
    enum Role {
        Admin,
    }

    for (body, expected) in [
        (r#"{"id":"SECRET"}"#, "unexpected value at line 1 column 14"),
        (r#"{"id":31337}"#, "unexpected value at line 1 column 11"),
        (r#"{"SECRET":1}"#, "unexpected value at line 1 column 9"),
        ("{\n\"role\":\"SECRET\"}", "unexpected value at line 2 column 15"),
        ("{}", "missing field `id` at line 1 column 2"),
        ("SECRET", "expected value at line 1 column 1"),
        (r#"{"role":"SECRET"#, "EOF while parsing a string at line 1 column 15"),
    ] {
        let server = Server::start([create_reply(200, "", body)]).await;
        let error = send(create_client().get(&server.url)).await.unwrap().json::<Session>().await;
        let plain = create_client().get(&server.url).send().await.unwrap().json::<Session>().await;
        for error in [error.unwrap_err(), plain.unwrap_err().into()] {
            assert!(!format!("{error:?}").contains("SECRET"), "{error:?}");
            let chain = format!("{:#}", anyhow::Error::new(error));
            assert!(
                chain.ends_with(&format!("could not decode the response: {expected}")),
                "{chain}"
            );
        }
    }
}

#[tokio::test]
async fn a_status_error_omits_the_reason_phrase_and_the_body_that_was_read() {
    let server = Server::start([Reply::Raw("HTTP/1.1 400 SECRET\r\n\r\nSECRET".into())]).await;
    let mut error = send(create_client().get(&server.url)).await.unwrap_err();
    assert_eq!(error.read_body().await.unwrap(), b"SECRET");
    let plain =
        create_client().get(&server.url).send().await.unwrap().error_for_status().unwrap_err();
    for error in [error, plain.into()] {
        let text = format!("{error:?}") + &format!("{:#}", anyhow::Error::new(error));
        assert!(!text.contains("SECRET"), "{text}");
    }
}

#[tokio::test]
async fn an_error_names_the_host_and_the_cause() {
    let server = Server::start([create_status_reply(503)]).await;
    let error = send(create_client().get(&server.url)).await.unwrap_err();
    assert_eq!(error.to_string(), format!("GET {}: 503 Service Unavailable", server.url));

    let plain =
        create_client().get(&server.url).send().await.unwrap().error_for_status().unwrap_err();
    assert_eq!(http::Error::from(plain).to_string(), "503 Service Unavailable");

    let error = send(create_client().put("http://nowhere.invalid/a")).await.unwrap_err();
    assert_eq!(error.to_string(), "PUT http://nowhere.invalid: could not resolve the host");
    assert!(format!("{error:?}").contains("no such host"));
}

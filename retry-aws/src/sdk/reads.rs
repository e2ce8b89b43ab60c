//! Which operations change nothing.

use aws_smithy_runtime_api::client::orchestrator::Metadata;

/// First words that name a read in every service.
const READ_VERBS: [&str; 2] = ["Describe", "List"];

/// First words that name a read in [`KNOWN_SERVICES`]. Elsewhere they may not: `GetActivityTask`
/// of Step Functions consumes a task.
const KNOWN_SERVICE_READ_VERBS: [&str; 6] =
    ["BatchGet", "Get", "Query", "Receive", "Scan", "TransactGet"];

/// Services that send their reads as `POST`.
const KNOWN_SERVICES: [&str; 11] = [
    "CloudWatch",
    "CloudWatch Logs",
    "DynamoDB",
    "DynamoDB Streams",
    "Kinesis",
    "KMS",
    "Secrets Manager",
    "SNS",
    "SQS",
    "SSM",
    "STS",
];

/// Whether `operation`, sent with the HTTP `method`, is known to be a read.
pub(super) fn is_read(operation: &Metadata, method: &str) -> bool {
    let starts_with_verb = |verb: &&str| {
        let suffix = operation.name().strip_prefix(verb);
        suffix.is_some_and(|suffix| !suffix.starts_with(char::is_lowercase))
    };
    matches!(method, "GET" | "HEAD")
        || READ_VERBS.iter().any(starts_with_verb)
        || KNOWN_SERVICES.contains(&operation.service())
            && KNOWN_SERVICE_READ_VERBS.iter().any(starts_with_verb)
}

#[cfg(test)]
mod tests {
    use super::*;

    // The crates of these services are too large to build for one assertion each.
    #[test]
    fn an_unknown_operation_is_a_write() {
        for (service, name, method, is_expected_read) in [
            ("S3", "GetObject", "GET", true),
            ("S3", "PutObject", "PUT", false),
            ("EC2", "DescribeInstances", "POST", true),
            ("SSM", "GetParameter", "POST", true),
            ("SFN", "GetActivityTask", "POST", false),
            ("Other", "ListenForEvents", "POST", false),
        ] {
            assert_eq!(is_read(&Metadata::new(name, service), method), is_expected_read, "{name}");
        }
    }
}

//! Every reason to refuse a request, with its status and its name.

use std::fmt;

use http::StatusCode;

/// Declares the enum from one table, in which each message is also its variant's documentation.
macro_rules! refusals {
    ($($variant:ident, $status:ident, $name:literal, $message:literal;)*) => {
        /// Why a request was refused. The connection closes after the answer to it.
        ///
        /// Neither the name nor the message holds any of the client's text.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Refusal {
            $(#[doc = concat!("`", $name, "`: ", $message, ".")] $variant,)*
        }

        impl Refusal {
            /// The status to answer with.
            #[must_use]
            pub const fn status(self) -> StatusCode {
                match self { $(Self::$variant => StatusCode::$status,)* }
            }

            /// A stable name for logs and metrics, such as `body-too-large`.
            #[must_use]
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }

        impl fmt::Display for Refusal {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => $message,)* })
            }
        }
    };
}

refusals! {
    TlsHandshake, BAD_REQUEST, "tls-handshake",
        "a TLS handshake arrived where plain HTTP was expected; check the URL's scheme and port";
    TooManyBlankLines, BAD_REQUEST, "too-many-blank-lines",
        "too many blank lines came before the request";
    BareLineFeed, BAD_REQUEST, "bare-line-feed",
        "a line ends with LF alone; end lines with CR LF";
    BareCarriageReturn, BAD_REQUEST, "bare-carriage-return",
        "a CR is not followed by LF";

    InvalidMethod, BAD_REQUEST, "invalid-method",
        "the request does not start with a method and a space";
    MethodTooLong, NOT_IMPLEMENTED, "method-too-long",
        "the method is longer than any that the server supports";
    InvalidTarget, BAD_REQUEST, "invalid-target",
        "the request target is malformed, or of a form that its method does not take";
    AsteriskWithoutOptions, BAD_REQUEST, "asterisk-without-options",
        "only OPTIONS may have an asterisk as its target";
    TargetTooLong, URI_TOO_LONG, "target-too-long",
        "the request target is longer than the server allows";
    InvalidVersion, BAD_REQUEST, "invalid-version",
        "the target is not followed by one space and an HTTP version; write spaces in it as %20";
    UnsupportedVersion, HTTP_VERSION_NOT_SUPPORTED, "unsupported-version",
        "the server speaks only HTTP/1.1 and HTTP/1.0";

    InvalidFieldName, BAD_REQUEST, "invalid-field-name",
        "a header or trailer line does not start with a name and a colon";
    InvalidFieldValue, BAD_REQUEST, "invalid-field-value",
        "a header or trailer value holds a control byte";
    FoldedLine, BAD_REQUEST, "folded-line",
        "a header or trailer line starts with whitespace; send each field on one line";
    HeadTooLarge, REQUEST_HEADER_FIELDS_TOO_LARGE, "head-too-large",
        "the request's headers are larger than the server allows";
    TooManyHeaders, REQUEST_HEADER_FIELDS_TOO_LARGE, "too-many-headers",
        "the request has more headers than the server allows";
    HeadTimeout, REQUEST_TIMEOUT, "head-timeout",
        "the request's headers did not arrive in time";

    MissingHost, BAD_REQUEST, "missing-host",
        "an HTTP/1.1 request needs a Host header";
    RepeatedHost, BAD_REQUEST, "repeated-host",
        "the request has more than one Host header";
    InvalidHost, BAD_REQUEST, "invalid-host",
        "the Host header is not a host with an optional port";
    UnsupportedExpectation, EXPECTATION_FAILED, "unsupported-expectation",
        "the only expectation that the server meets is 100-continue";

    InvalidContentLength, BAD_REQUEST, "invalid-content-length",
        "Content-Length is not one decimal number that fits 64 bits";
    RepeatedContentLength, BAD_REQUEST, "repeated-content-length",
        "the request has more than one Content-Length header";
    ConflictingFraming, BAD_REQUEST, "conflicting-framing",
        "the request has both Content-Length and Transfer-Encoding";
    InvalidTransferEncoding, BAD_REQUEST, "invalid-transfer-encoding",
        "Transfer-Encoding must name chunked once, and last";
    UnsupportedTransferEncoding, NOT_IMPLEMENTED, "unsupported-transfer-encoding",
        "the only transfer coding that the server decodes is chunked";
    TransferEncodingInHttp10, BAD_REQUEST, "transfer-encoding-in-http10",
        "an HTTP/1.0 request cannot have Transfer-Encoding";
    ConnectWithBody, BAD_REQUEST, "connect-with-body",
        "a CONNECT request cannot have a body";

    BodyTooLarge, PAYLOAD_TOO_LARGE, "body-too-large",
        "the request's body is larger than the server allows";
    BodyStalled, REQUEST_TIMEOUT, "body-stalled",
        "the request's body stopped arriving, or arrived too slowly";
    InvalidChunkSize, BAD_REQUEST, "invalid-chunk-size",
        "a chunk's size is not one hexadecimal number that fits 64 bits";
    InvalidChunkExtension, BAD_REQUEST, "invalid-chunk-extension",
        "a chunk extension is malformed";
    InvalidChunkEnd, BAD_REQUEST, "invalid-chunk-end",
        "a chunk's data is not followed by CR LF";
    ChunkOverhead, PAYLOAD_TOO_LARGE, "chunk-overhead",
        "chunk sizes and extensions far outweigh the data that they frame";
    TrailersTooLarge, REQUEST_HEADER_FIELDS_TOO_LARGE, "trailers-too-large",
        "the request's trailers are larger than the server allows";
    TooManyTrailers, REQUEST_HEADER_FIELDS_TOO_LARGE, "too-many-trailers",
        "the request has more trailers than the server allows";
    ForbiddenTrailer, BAD_REQUEST, "forbidden-trailer",
        "Content-Length, Transfer-Encoding and Host cannot be trailers";
}

impl std::error::Error for Refusal {}

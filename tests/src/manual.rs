//! Compiles the code in the README and the manual, and runs what can be run.

macro_rules! pages {
    ($($name:ident: $path:literal,)+) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )+};
}

pages! {
    readme: "README.md",
    bodies: "docs/bodies.md",
    configuration: "docs/configuration.md",
    deployment: "docs/deployment.md",
    events: "docs/events.md",
    handlers: "docs/handlers.md",
    middleware: "docs/middleware.md",
    routing: "docs/routing.md",
    static_files: "docs/static-files.md",
    streams: "docs/streams.md",
    testing: "docs/testing.md",
    waiting: "docs/waiting.md",
}

//! Template costs and tube tracing.

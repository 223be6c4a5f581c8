//! The full name of a topic. Asking the graph about a topic needs it, and r2r does not tell what rcl made of a name.

/// Applies the first matching `[NODE:][rostopic://]FROM:=TO` among the command line's `arguments`.
pub(super) fn resolve(topic: &str, namespace: &str, node: &str, arguments: &[String]) -> String {
    let namespace = namespace.trim_end_matches('/');
    let expand = |name: &str| match name.strip_prefix('~') {
        Some(private) => format!("{namespace}/{node}{private}"),
        None if name.starts_with('/') => name.to_owned(),
        None => format!("{namespace}/{name}"),
    };
    let topic = expand(topic);
    let rules = arguments.windows(2).filter(|pair| pair[0] != "-p" && pair[0] != "--param");
    let target = rules.filter_map(|pair| pair[1].split_once(":=")).find(|(from, _)| {
        let from = from.strip_prefix(node).and_then(|rest| rest.strip_prefix(':')).unwrap_or(from);
        expand(from.trim_start_matches("rostopic://")) == topic
    });
    target.map_or(topic, |(_, to)| expand(to))
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_resolve_as_in_rcl() {
        let resolve = |namespace, line: &str| {
            let arguments: Vec<String> = format!("program --ros-args {line}").split(' ').map(String::from).collect();
            super::resolve("points", namespace, "node", &arguments)
        };
        assert_eq!(resolve("/", "-p points:=other"), "/points");
        assert_eq!(resolve("/robot", "-r points:=lidar/raw -r points:=second"), "/robot/lidar/raw");
        assert_eq!(resolve("/robot", "-r /points:=/elsewhere --remap /robot/points:=/ouster"), "/ouster");
        assert_eq!(resolve("/", "-r other:points:=theirs -r node:rostopic://points:=~/in"), "/node/in");
    }
}

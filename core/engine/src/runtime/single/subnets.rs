//! Small subnets from one pool. The engine's own pools end after some thirty networks.

use std::collections::BTreeSet;
use std::sync::Mutex;

use ipnet::{IpNet, Ipv4Net};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::world::Network;
use serde_json::{Value, json};

use super::Single;
use crate::share::lock;

/// Other runs may take the same subnet at the same moment; the engine lets one of them have it.
const ATTEMPTS: usize = 64;

/// The subnets that this process has handed out, which its last look at the engine may not show yet.
#[derive(Default)]
pub struct Reserved(Mutex<BTreeSet<Ipv4Net>>);

impl Reserved {
    pub fn take(&self, pool: Ipv4Net, prefix: u8, networks: &[Network]) -> Option<Ipv4Net> {
        let mut reserved = lock(&self.0);
        let in_use = networks.iter().flat_map(|network| &network.subnets);
        let in_use = in_use.filter_map(|subnet| if let IpNet::V4(subnet) = subnet { Some(*subnet) } else { None });
        let mut taken: Vec<_> = in_use.chain(reserved.iter().copied()).collect();
        taken.sort_by_key(Ipv4Net::network);
        let size = 1u64 << (32 - prefix);
        let mut start = u64::from(pool.network().to_bits());
        for subnet in taken {
            let (first, last) = (u64::from(subnet.network().to_bits()), u64::from(subnet.broadcast().to_bits()));
            if first < start + size && last >= start {
                start = (last + 1).next_multiple_of(size);
            }
        }
        let free =
            Ipv4Net::new(u32::try_from(start).ok()?.into(), prefix).ok().filter(|subnet| pool.contains(subnet))?;
        reserved.insert(free);
        Some(free)
    }

    pub fn give_back(&self, network: &Network) {
        lock(&self.0).retain(|subnet| !network.subnets.contains(&IpNet::V4(*subnet)));
    }
}

impl Single {
    /// With a `prefix`, picks the subnet. `networks` are those last seen.
    pub(super) async fn create_in_pool(
        &self,
        name: &str,
        request: &Value,
        prefix: Option<u8>,
        networks: &[Network],
    ) -> Result<()> {
        let (pool, mut request) = (self.pool, request.clone());
        let Some(prefix) = prefix else {
            let taken = Diagnostic::error(Code::EngineRefused, format!("the subnet of the network {name} is in use"));
            let taken = taken.detail("Give it another in the Compose file, or none.").on(&["source"]);
            return self.docker.create_network(name, &request).await?.then_some(()).ok_or(taken.into());
        };
        for _ in 0..ATTEMPTS {
            let Some(subnet) = self.subnets.take(pool, prefix, networks) else { break };
            request["IPAM"]["Config"] = json!([{"Subnet": subnet.to_string()}]);
            if self.docker.create_network(name, &request).await? {
                return Ok(());
            }
        }
        Err(Diagnostic::error(Code::SubnetsExhausted, format!("{pool} has no free /{prefix} for the network {name}"))
            .detail("Set `subnet_pool` in the provider block to a larger or unused range.")
            .into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_first_aligned_gap_and_ends_with_the_pool() {
        let subnets = ["10.0.0.0/28", "10.0.0.64/26", "9.0.0.0/8"].map(|subnet| subnet.parse().unwrap()).into();
        let networks = [Network { id: String::new(), name: String::new(), labels: Default::default(), subnets }];
        let reserved = Reserved::default();
        let take = |prefix| reserved.take("10.0.0.0/24".parse().unwrap(), prefix, &networks).map(|net| net.to_string());
        let taken = [27, 27, 26, 26, 27, 27].map(take);
        let expected =
            [Some("10.0.0.32/27"), Some("10.0.0.128/27"), Some("10.0.0.192/26"), None, Some("10.0.0.160/27"), None];
        assert_eq!(taken.each_ref().map(Option::as_deref), expected);
    }
}

# SPDX-License-Identifier: BSD-2-Clause
"""Flow rules, on mlx5_0 with an Ethernet link. The model checks rules but delivers no packets."""

import unittest

from pyverbs import enums as e
from pyverbs.flow import Flow, FlowAttr
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QP, QPAttr, QPInitAttr
from pyverbs.spec import EthSpec, Ipv4ExtSpec, Ipv6Spec, TcpUdpSpec
from scene import Scene


class Flows(Scene):
    device = "mlx5_0"

    def flow(self, qp, *specs, port=1):
        rule = FlowAttr(num_of_specs=len(specs), port=port)
        rule.specs.extend(specs)
        return Flow(qp, rule)

    def test_the_device_takes_rules_and_their_qp_closes_them(self):
        qp = QP(self.pd, QPInitAttr(e.IBV_QPT_RAW_PACKET, scq=self.cq, rcq=self.cq), QPAttr())
        link, udp = EthSpec(dst_mac="02:00:00:00:00:01"), TcpUdpSpec(e.IBV_FLOW_SPEC_UDP, 80)
        flows = [self.flow(qp, link), self.flow(qp, link, Ipv4ExtSpec("192.0.2.1"), udp),
                 self.flow(qp, link, Ipv6Spec(src_ip="2001:db8::1"), udp)]
        self.assertRaises(PyverbsRDMAError, self.flow, qp, link, port=9)
        qp.close()
        self.assertEqual([flow.closed for flow in flows], [True] * 3)


if __name__ == "__main__":
    unittest.main()

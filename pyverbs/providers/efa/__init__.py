# SPDX-License-Identifier: BSD-2-Clause
"""Direct verbs for the Elastic Fabric Adapter."""

# SPDX-License-Identifier: BSD-2-Clause
"""Direct verbs for ConnectX adapters."""

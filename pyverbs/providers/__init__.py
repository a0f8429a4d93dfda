# SPDX-License-Identifier: BSD-2-Clause
"""What only one family of devices offers."""

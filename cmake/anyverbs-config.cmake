# find_package(anyverbs) gives the libraries anyverbs::ibverbs, ::rdmacm, ::mlx5, ::efa and
# ::diagnostics, the command anyverbs::anyverbs, and anyverbs_PROVIDER_DIR, where plugins go.
include("${CMAKE_CURRENT_LIST_DIR}/anyverbs-targets.cmake")

get_target_property(anyverbs_PROVIDER_DIR anyverbs::ibverbs LOCATION)
get_filename_component(anyverbs_PROVIDER_DIR "${anyverbs_PROVIDER_DIR}" DIRECTORY)
string(APPEND anyverbs_PROVIDER_DIR /anyverbs/providers)

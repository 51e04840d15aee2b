# What `cmake --install` and CPack put where.

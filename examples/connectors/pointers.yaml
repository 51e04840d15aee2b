reconciliations:
  shop:
    within: 1s
    sources:
      orders:
        files: orders.csv
        key: id
        fields: {amount: total}
      payments:
        kafka: {brokers: "${BROKERS}", topic: payments}
        pointers: {buckets: [shop]}
        key: order
        fields: {amount: paid}
    compare: {amount: decimal}

# Four routers, each with a quarter of the keys. nats.conf sends each event to its partition.
reconciliations:
  checkout:
    within: 5m
    partitions: 4
    sources:
      orders:
        subject: partitioned.orders.{partition}
        key: order_id
        fields: {amount: amount}
      payments:
        subject: partitioned.payments.{partition}
        key: order_id
        fields: {amount: amount}
    compare:
      amount: {type: decimal}

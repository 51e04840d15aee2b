reconciliations:
  checkout:
    within: 5s
    remember: 10m
    history: 1h
    shards: 12
    sources:
      orders:
        subject: shop.orders
        key: order_id
        fields: {amount: total, currency: currency}
      payments:
        subject: shop.payments.>
        key: order.id
        id: payment_id
        where: {type: captured}
        fields: {amount: amount, currency: currency}
    compare:
      amount: {type: decimal, tolerance: 0.01}
      currency: {type: text}
    actions:
      - {name: remind, after: 3s}

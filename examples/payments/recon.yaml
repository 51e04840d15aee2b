# Was each order paid, and each refund paid back?
reconciliations:
  checkout:
    within: 5m
    remember: 30d                  # a refund must still find its order
    sources:
      orders:
        subject: shop.orders
        key: order_id
        expect: many               # the sale and its refunds add up
        id: entry_id
        time: ts
        fields: {amount: total, currency: currency}
      payments:
        subject: provider.payments
        key: order.id
        expect: many               # so do part payments; a refund is negative
        id: payment_id             # the same id again is a redelivery
        where: {type: [captured, refunded]}
        required: {orders.method: [card, wallet]}   # cash never reaches the provider
        time: ts
        fields: {amount: amount, currency: currency}
    compare:
      amount: {type: decimal, tolerance: 0.01}      # a split payment may lose a cent
      currency: {type: text, ignore_case: true}
    actions:
      - {name: nudge, after: 2m}
      - {name: page, after: 30m}

# Was each order, sent as Protobuf, shipped in full and invoiced at its price?
reconciliations:
  shipping:
    within: 1h
    sources:
      orders:
        subject: shop.orders
        format: protobuf
        schema: order.proto
        key: order_id
        time: placed
        fields: {amount: total, currency: total.currency_code, pieces: "lines[*].quantity"}
      shipments:
        subject: warehouse.shipments
        key: order
        time: shipped
        fields: {amount: invoiced, currency: currency, pieces: pieces}
    compare:
      amount: {type: decimal}
      currency: {type: text}
      pieces: {type: decimal}

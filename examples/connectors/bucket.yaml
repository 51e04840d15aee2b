reconciliations:
  shop:
    within: 1s
    sources:
      orders:
        files: orders.csv
        key: id
        fields: {amount: total}
      payments:
        files: s3://shop/payments/*.json
        key: order
        fields: {amount: paid}
    compare: {amount: decimal}

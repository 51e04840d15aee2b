CREATE TABLE orders (id text PRIMARY KEY, total numeric);
CREATE TABLE payments (order_id text PRIMARY KEY, paid numeric);
CREATE PUBLICATION recon FOR TABLE orders, payments;

INSERT INTO orders VALUES ('A-1', 25.00), ('A-2', 40.00), ('A-3', 12.50);
INSERT INTO payments VALUES ('A-1', 25.00), ('A-2', 4.00);
